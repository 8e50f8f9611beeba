"""mmengine's "current" logger or message hub is the one made last, and there is no call that selects another."""

from mmengine.utils import ManagerMixin


def make_current(*instances: ManagerMixin) -> None:
    for instance in instances:
        type(instance)._instance_dict.move_to_end(instance.instance_name)
