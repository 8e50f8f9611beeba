from tests.own_data_cases import command  # noqa: F401
