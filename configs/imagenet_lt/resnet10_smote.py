# SMOTE.
_base_ = "resnet10_cb_rs.py"

train_dataloader = dict(dataset=dict(_delete_=True, type="SMOTE", dataset=_base_.train_dataloader.dataset))
shorthands = dict(data_root=["train_dataloader.dataset.dataset.data_root", *_base_.shorthands.data_root[1:]])
