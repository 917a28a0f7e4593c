"""The papers' figures, in percent, from the tables of the MMDA paper and of PA-FAS (AAAI 2026)."""

type Figures = tuple[float | None, float | None]  # HTER and AUC

_RUNS = ('cps_w', 'cpw_s', 'csw_p', 'psw_c', 'depth', 'ir', 'depth_ir', 'cw_ps', 'ps_cw')
_HTER = {
    'vit': (20.88, 44.05, 33.58, 42.15),
    'clip_linear': (14.55, 18.17, 24.13, 38.33, 28.07, 29.10, 32.58, 19.36, 29.98),
    'mmdg': (12.79, 15.32, 18.95, 29.93, 24.89, 23.39, 25.26, 20.12, 36.60),
    'flip': (13.19, 11.73, 17.39, 22.14, 23.66, 24.06, 27.07, 15.92, 23.85),
    'dadm': (11.71, 6.92, 19.03, 16.87, 21.56, 20.82, 22.61, 12.61, 20.40),
    'mmda': (1.22, 4.21, 4.34, 6.25, 11.10, 5.98, 13.36, 7.52, 6.30),
}
_AUC = {
    'vit': (84.77, 57.94, 71.80, 56.45),
    'clip_linear': (90.47, 90.02, 83.15, 65.71, 77.00, 77.04, 73.36, 90.57, 79.22),
    'mmdg': (93.83, 92.86, 88.64, 76.52, 82.39, 83.82, 81.86, 88.24, 70.35),
    'flip': (93.79, 94.93, 90.63, 83.95, 83.90, 84.04, 79.79, 92.38, 83.46),
    'dadm': (94.89, 97.66, 88.22, 91.08, 85.17, 85.28, 84.04, 93.81, 89.51),
    'mmda': (99.99, 98.62, 98.58, 98.18, 93.97, 98.30, 93.74, 96.84, 98.35),
}
# MMDA's HTER on PS to CW, by the name of the ablation's config.
ABLATIONS = dict(dense_none=23.26, dense_mhsa=25.85, dense_da=16.49, dense_md2a=13.47)
ABLATIONS |= dict(moe_none=22.92, moe_mhsa=12.83, moe_da=12.72, moe_md2a=9.70)
ABLATIONS |= dict(align_vanilla=9.70, align_smooth=9.17, align_rs2=8.88)


def published(method: str, run: str) -> Figures:
    """``run`` is a split, or what Protocol 2 leaves out."""
    hter, auc = (dict(zip(_RUNS, table.get(method, ()), strict=False)).get(run) for table in (_HTER, _AUC))
    return hter, auc
