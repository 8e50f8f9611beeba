"""The rows of each table, and the top-1 that the MRA paper prints for them."""

from dataclasses import dataclass

CIFAR = ("cifar10", "cifar100")
FOLDERS = dict(cifar10="cifar_lt", cifar100="cifar_lt", imagenet="imagenet_lt", inat18="inat18")
NETWORKS = dict(cifar10="resnet32", cifar100="resnet32", imagenet="resnet10", inat18="resnet50")
EPOCHS = dict(cifar10=200, cifar100=200, imagenet=90, inat18=90)
IMBALANCES = dict(cifar10=(100, 10), cifar100=(100, 10), imagenet=(256,), inat18=(500,))

# Methods that have no config of their own: a config's name, then overrides as --cfg-options takes them.
DERIVED = dict(
    mr_mixup_drs="mra_drs model.rml=None",
    mr_mixup_drs_tau0="mra_drs model.rml=None model.mix.tau=0.0",
    mr_mixup_drs_tau05="mra_drs model.rml=None model.mix.tau=0.5",
    mr_mixup_drs_tau2="mra_drs model.rml=None model.mix.tau=2.0",
    rml_drs="mra_drs model.mix=None",
    rml_focal_drs="mra_drs model.mix=None model.rml.weighting=focal",
    ml_drs="mra_drs model.mix=None model.rml.weighting=none",
    mra_drs_no_peer_ce="mra_drs model.rml.peer_ce=False",
    mra_drs_one_lambda="mra_drs model.mix.type=OneLambdaMRMixup",
    mra_drs_fp32="mra_drs model.gpu_precision=fp32",
    remix_cb_rs="remix_drs train_dataloader.sampler.start_epoch=0",
    remix_drw="drw model.mix.type=Remix model.keep_clean=False",
)


@dataclass(frozen=True)
class Table:
    datasets: tuple[str, ...]
    methods: str  # the most telling first


# These get all their seeds before any other method starts.
CORE = ("mra_plus", "mra_drs", "drs", "erm")
TABLES = {
    "main": Table(CIFAR, "mra_plus mra_drs drs erm mixup_drs balanced_softmax mra_drs_no_peer_ce mra_head_drs"),
    "1": Table(
        CIFAR, "mra_drs drs erm mra_cb_rs cb_rs ldam_drw mixup remix_drs remix_drw remix_cb_rs focal cb_rw cb_focal"
    ),
    "2": Table(("imagenet",), "mra_decouple crt erm mra_cb_rs cb_rs mixup smote"),
    "3": Table(("inat18",), "mra_decouple crt erm"),
    "4": Table(CIFAR, "mra_drs drs mr_mixup_drs rml_drs"),
    "5": Table(CIFAR, "drs rml_drs ml_drs rml_focal_drs"),
    "6": Table(CIFAR, "drs mr_mixup_drs mr_mixup_drs_tau0 mr_mixup_drs_tau05 mr_mixup_drs_tau2"),
}

_CIFAR_COLUMNS = (("cifar10", 100), ("cifar10", 10), ("cifar100", 100), ("cifar100", 10))
_CIFAR_PUBLISHED = dict(
    erm=(70.36, 86.39, 38.32, 55.70),
    focal=(70.38, 86.67, 38.41, 55.78),
    cb_rs=(70.55, 86.79, 33.44, 55.06),
    cb_rw=(72.37, 86.54, 33.99, 57.12),
    cb_focal=(74.57, 87.10, 36.02, 57.99),
    drs=(75.07, 87.52, 40.86, 57.75),
    ldam_drw=(77.03, 88.16, 42.04, 58.71),
    mixup=(73.09, 88.00, 40.83, 58.37),
    remix_cb_rs=(76.23, 87.70, 41.13, 58.62),
    remix_drs=(79.53, 88.85, 46.53, 60.52),
    remix_drw=(79.76, 89.02, 46.77, 61.23),
    mra_cb_rs=(78.33, 89.11, 43.27, 59.50),
    mra_drs=(82.34, 89.20, 48.10, 62.29),
    mr_mixup_drs=(82.18, 89.13, 47.78, 61.26),
    rml_drs=(80.15, 89.10, 46.60, 62.03),
    ml_drs=(78.31, 88.60, 44.73, 60.89),
    rml_focal_drs=(79.72, 89.05, 46.14, 61.63),
    mixup_drs=(77.93, 87.90, 44.16, 59.25),  # Table 6 has one row for these two
    mr_mixup_drs_tau0=(77.93, 87.90, 44.16, 59.25),
    mr_mixup_drs_tau05=(79.85, 88.49, 45.10, 60.09),
    mr_mixup_drs_tau2=(81.74, 88.97, 47.31, 61.17),
)
_OTHER_PUBLISHED = dict(
    imagenet=dict(erm=20.9, cb_rs=34.8, crt=41.0, smote=34.1, mixup=35.1, mra_cb_rs=37.6, mra_decouple=43.6),
    inat18=dict(erm=57.1, crt=65.6, mra_decouple=67.2),
)


def is_reduced(dataset: str, model: str, epochs: int) -> bool:
    """Whether a run's network is shallower, or its schedule shorter, than the paper's."""
    depth, full_depth = (int(name.removeprefix("resnet")) for name in (model, NETWORKS[dataset]))
    return depth < full_depth or epochs < EPOCHS[dataset]


def published(dataset: str, imbalance: int, method: str) -> float | None:
    if (dataset, imbalance) in _CIFAR_COLUMNS and method in _CIFAR_PUBLISHED:
        return _CIFAR_PUBLISHED[method][_CIFAR_COLUMNS.index((dataset, imbalance))]
    return _OTHER_PUBLISHED.get(dataset, {}).get(method)
