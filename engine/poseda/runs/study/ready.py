"""Studies that come with poseda. Published figures are from Billast et al., VISAPP 2024."""

from dataclasses import replace
from typing import Any

from poseda.runs.study.design import Row


def _paper(label: str, published: float, method: str, backbone: str = "stsgcn", **settings: Any) -> Row:
    name = {"stsgcn": "STS-GCN", "resnet50": "ResNet-50"}[backbone]
    return Row(
        f"{label}, {name}", {"preset": "paper", "method": method, "backbone": backbone, **settings}, published=published
    )


_NONE, _ADDA, _GRL_RESNET = (
    _paper("none", 0.4470, "none"),
    _paper("ADDA", 0.4941, "adda"),
    _paper("GRL", 0.5228, "grl", "resnet50"),
)
_MMD, _GRL = _paper("MMD", 0.4786, "mmd"), _paper("GRL", 0.5012, "grl")
_ADDA_RESNET = _paper("ADDA", 0.5051, "adda", "resnet50")
_CONTRASTIVE = _paper("ADDA + CL", 0.4849, "adda", contrastive=True)
_CONTRASTIVE_RESNET = _paper("ADDA + CL", 0.5002, "adda", "resnet50", contrastive=True)

_PAPER_TABLES = {
    "paper-methods": [
        _NONE,
        _ADDA,
        _MMD,
        _GRL,
        _paper("DRCN", 0.4669, "drcn"),
        _paper("DRCN, both domains", 0.4689, "drcn-both"),
    ],
    "paper-backbones": [_ADDA, _ADDA_RESNET, _MMD, _paper("MMD", 0.4959, "mmd", "resnet50"), _GRL, _GRL_RESNET],
    "paper-layers": [
        _paper(f"ADDA + CL, graph layers: {layers}", published, "adda", contrastive=True, graph_layers=layers)
        for layers, published in ((1, 0.4800), (2, 0.5003), (3, 0.4893), (4, 0.4849), (6, 0.4892))
    ],
    "paper-shuffle": [
        _CONTRASTIVE,
        _paper("ADDA + CL, shuffled", 0.4756, "adda", contrastive=True, shuffle_joints=True),
        _CONTRASTIVE_RESNET,
        _paper("ADDA + CL, shuffled", 0.4720, "adda", "resnet50", contrastive=True, shuffle_joints=True),
    ],
    # The paper gives ADDA + CL on STS-GCN another figure in this table.
    "paper-contrastive": [_ADDA, replace(_CONTRASTIVE, published=0.5151), _ADDA_RESNET, _CONTRASTIVE_RESNET],
    "paper-labels": [
        _NONE,
        _paper("30% labels", 0.4676, "none", target_labels=0.3),
        _GRL_RESNET,
        _paper("40% labels", 0.5594, "none", target_labels=0.4),
        _paper("100% labels", 0.9307, "none", "resnet50", target_labels=1.0),
        _paper("100% labels", 0.9305, "none", target_labels=1.0),
    ],
}
SECTION_TITLES = {
    "paper-methods": "Methods",
    "paper-backbones": "Backbones",
    "paper-layers": "Graph layers",
    "paper-shuffle": "Order of joints",
    "paper-contrastive": "Contrastive loss",
    "paper-labels": "Target labels",
}
_PAPER = {name: tuple(replace(row, section=name) for row in rows) for name, rows in _PAPER_TABLES.items()}

READY_STUDIES: dict[str, tuple[Row, ...]] = {
    **_PAPER,
    "paper": sum(_PAPER.values(), ()),
    "label-curve": (
        Row("adapted, no labels", {}),
        *(
            Row(f"{share:.0%} labels", {"method": "none", "target_labels": share})
            for share in (0.0, 0.1, 0.3, 0.6, 1.0)
        ),
    ),
    "ingredients": (
        Row("self-training", {}),
        Row("without pooling over time", {"pooling": "off"}),
        Row("without the estimated prior", {"prior": "off"}),
        Row("without the anchor", {"anchor": False}),
        Row("without mixed windows", {"mixup": False}),
        Row("told: one action a recording", {"pooling": "recording"}),
    ),
}
