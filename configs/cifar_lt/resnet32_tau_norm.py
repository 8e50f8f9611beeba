# τ-normalisation at test time. It also tests a checkpoint of plain training.
_base_ = "resnet32_erm.py"

model = dict(head=dict(type="TauNormHead", tau=1.0))
