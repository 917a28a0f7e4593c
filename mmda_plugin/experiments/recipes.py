"""What a protocol is run with: a shipped recipe, a rival method, or a file of the user's."""

from pathlib import Path
from typing import Any, NamedTuple

from .. import config_path
from ..configs import find_config, read_config, recipe_overrides
from ..errors import MMDAError


class Recipe(NamedTuple):
    name: str
    overrides: dict[str, Any]
    config: Path | None = None  # a whole config, which takes the place of each run's own
    method: str = 'mmda'  # whose published figures stand beside it, if anyone's


def _shipped(folder: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(config_path(folder)).glob('*.py'))}


def _find(name: str) -> Recipe:
    recipes, baselines = _shipped('recipes'), _shipped('baselines')
    if name == 'paper':
        return Recipe(name, {})
    if not name.endswith('.py') and name not in recipes | baselines:
        raise MMDAError(
            f'A recipe is a .py file, or one of {", ".join(["paper", *recipes, *baselines])}; not {name!r}.'
        )
    path = (recipes | baselines).get(name) or find_config(name)
    is_ours = path.resolve() == (recipes | baselines).get(path.stem)
    if 'recipe' in (config := read_config(path)):
        return Recipe(path.stem, recipe_overrides(path), method='mmda' if is_ours else '')
    if 'model' not in config:
        raise MMDAError(f'{path} has neither a `model`, as a config does, nor a `recipe` of changes to ours.')
    return Recipe(path.stem, {}, path, path.stem if is_ours else '')


def find_recipes(names: list[str], budget: str | None = None) -> list[Recipe]:
    """Each also takes the changes of the recipe ``budget``."""
    recipes = [_find(name) for name in dict.fromkeys(names)]
    if budget is not None:
        shared = _find(budget)
        if shared.config is not None:
            raise MMDAError(f'A budget is a recipe of changes, such as small, but {shared.config} is a whole config.')
        recipes = [
            one._replace(name=f'{one.name}_{shared.name}', overrides=one.overrides | shared.overrides)
            for one in recipes
        ]
    if len({recipe.name for recipe in recipes}) < len(recipes):
        raise MMDAError('Two recipes have the same file name, by which their runs are kept. Rename one.')
    return recipes
