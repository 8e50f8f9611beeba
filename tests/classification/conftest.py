from tests.classification_cases import exact_gpu, folders, quick_start  # noqa: F401
