"""Tables over the user's own domains: each camera left out in turn, or each kind of attack."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from ..datasets.layout import MODALITIES, SPLITS, find_lists, list_path
from ..datasets.lists import read_lists
from ..errors import MMDAError
from ..labels import UNTYPED
from .protocol_plans import BASE_CONFIG, Job, Row, with_mean


def _domains_under(root: Path) -> list[str]:
    names = sorted(path.name.removesuffix('-train.txt') for path in root.glob('lists/*-train.txt'))
    return [name for name in names if all(list_path(root, name, split).is_file() for split in SPLITS)]


def _has(root: Path, domain: str, modality: str) -> bool:
    lists = find_lists(root, [domain], 'train')
    with suppress(MMDAError):  # a list that is faulty in another way is reported by its run
        paths = (capture.paths[1] for capture in read_lists(lists, root, ['rgb', modality]))
        return any(path and (root / path).is_file() for path in paths)
    return False


def _lacking(root: Path, domains: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in MODALITIES[1:] if not all(_has(root, domain, name) for domain in domains))


def domains_plan(root: Path, named: Sequence[str] = ()) -> list[Row]:
    domains = list(dict.fromkeys(named)) or _domains_under(root)
    if len(domains) < 2:
        raise MMDAError(f'Leaving one out needs two domains or more, each with its three lists in {root / "lists"}.')
    lacks, rows = _lacking(root, domains), []
    for target in domains:
        sources = tuple(name for name in domains if name != target)
        job = Job(f'domain_{quote(target, safe="")}', BASE_CONFIG, sources, (target,), lacks=lacks)
        rows.append(Row(f'to {target}', [job]))
    return with_mean(rows)


def _attack_rows(root: Path, domain: str) -> list[Row]:
    kinds = {split: read_lists(find_lists(root, [domain], split), root, ['rgb']).attack_types() for split in SPLITS}
    if any(UNTYPED in found for found in kinds.values()):
        return []
    lacks, rows = _lacking(root, [domain]), []
    for kind in sorted(kinds['test']):
        if kinds['train'] - {kind} and kinds['val'] - {kind}:
            data = [(split, 'without_attack_types', (kind,)) for split in ('train', 'val') if kind in kinds[split]]
            data.append(('test', 'attack_types', (kind,)))
            name = quote(f'attack_{domain}_{kind}', safe='')
            rows.append(
                Row(f'{domain}: {kind}', [Job(name, BASE_CONFIG, (domain,), (domain,), tuple(data), lacks=lacks)])
            )
    return rows


def attacks_plan(root: Path, named: Sequence[str] = ()) -> list[Row]:
    """Within each domain, as datasets call one attack by different names."""
    rows = {domain: _attack_rows(root, domain) for domain in named or _domains_under(root)}
    unfit = [domain for domain, found in rows.items() if not found]
    if (named and unfit) or len(unfit) == len(rows):
        raise MMDAError(
            f'{", ".join(unfit) or root}: leaving an attack out needs lists that give every attack its type, '
            'and have two types or more.'
        )
    return with_mean([row for found in rows.values() for row in found])
