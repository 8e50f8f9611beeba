# SMOTE. It blends single samples, so it takes the stock data path.
_base_ = "resnet32_cb_rs.py"

train_dataloader = dict(
    num_workers=4,
    persistent_workers=True,
    dataset=dict(
        _delete_=True,
        type="SMOTE",
        dataset=dict(
            type="CIFARLT",
            num_classes=10,
            split="train",
            pipeline=[dict(type="LoadImageIfNeeded"), dict(type="Resize", scale=32), dict(type="PackInputs")],
        ),
    ),
    collate_fn=dict(type="default_collate"),
)
