# No trained weights or results on the real datasets are published here, so none are listed.
Collections:
  - Name: MMDA
    Metadata:
      Architecture: [CLIP ViT-B/16, MD2A, U-DSA, RS2]
    Paper:
      Title: 'Purify then Guide: Rethinking Domain Generalization for Multimodal Face Anti-Spoofing'
      URL: https://arxiv.org/abs/2505.09484

Models:
  - Name: mmda_p1_cps_w
    In Collection: MMDA
    Config: configs/mmda/p1_cps_w.py
  - Name: mmda_p1_cpw_s
    In Collection: MMDA
    Config: configs/mmda/p1_cpw_s.py
  - Name: mmda_p1_csw_p
    In Collection: MMDA
    Config: configs/mmda/p1_csw_p.py
  - Name: mmda_p1_psw_c
    In Collection: MMDA
    Config: configs/mmda/p1_psw_c.py
  - Name: mmda_plus_p1_cps_w
    In Collection: MMDA
    Config: configs/mmda_plus/p1_cps_w.py
  - Name: mmda_plus_p1_cpw_s
    In Collection: MMDA
    Config: configs/mmda_plus/p1_cpw_s.py
  - Name: mmda_plus_p1_csw_p
    In Collection: MMDA
    Config: configs/mmda_plus/p1_csw_p.py
  - Name: mmda_plus_p1_psw_c
    In Collection: MMDA
    Config: configs/mmda_plus/p1_psw_c.py
  - Name: mmda_baseline_vit_p1_cpw_s
    In Collection: MMDA
    Config: configs/baselines/vit.py
  - Name: mmda_baseline_mmdg_p1_cpw_s
    In Collection: MMDA
    Config: configs/baselines/mmdg.py
  - Name: mmda_baseline_dadm_p1_cpw_s
    In Collection: MMDA
    Config: configs/baselines/dadm.py
  - Name: mmda_edge_p1_cps_w
    In Collection: MMDA
    Config: configs/mmda_edge/p1_cps_w.py
  - Name: mmda_edge_p1_cpw_s
    In Collection: MMDA
    Config: configs/mmda_edge/p1_cpw_s.py
  - Name: mmda_edge_p1_csw_p
    In Collection: MMDA
    Config: configs/mmda_edge/p1_csw_p.py
  - Name: mmda_edge_p1_psw_c
    In Collection: MMDA
    Config: configs/mmda_edge/p1_psw_c.py
