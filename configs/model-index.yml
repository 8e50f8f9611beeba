# Written by tools/model_index.py. No weights are published.
Collections:
- Name: cifar_lt
  Metadata:
    Training Data: CIFAR-10-LT or CIFAR-100-LT
- Name: coco_format
  Metadata:
    Training Data: Any set in COCO format
- Name: demo
  Metadata:
    Training Data: Generated scenes or scikit-learn's digits
- Name: imagenet_lt
  Metadata:
    Training Data: ImageNet-LT
- Name: inat18
  Metadata:
    Training Data: iNaturalist 2018
- Name: lvis
  Metadata:
    Training Data: LVIS
- Name: own_data
  Metadata:
    Training Data: Class folders, a list or a CSV file
- Name: places_lt
  Metadata:
    Training Data: Places-LT
Models:
- Name: cifar_lt_resnet32_balanced_softmax
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_balanced_softmax.py
- Name: cifar_lt_resnet32_cb_focal
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_cb_focal.py
- Name: cifar_lt_resnet32_cb_rs
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_cb_rs.py
- Name: cifar_lt_resnet32_cb_rw
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_cb_rw.py
- Name: cifar_lt_resnet32_crt
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_crt.py
- Name: cifar_lt_resnet32_drs
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_drs.py
- Name: cifar_lt_resnet32_drw
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_drw.py
- Name: cifar_lt_resnet32_erm
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_erm.py
- Name: cifar_lt_resnet32_focal
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_focal.py
- Name: cifar_lt_resnet32_ldam_drw
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_ldam_drw.py
- Name: cifar_lt_resnet32_logit_adjusted
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_logit_adjusted.py
- Name: cifar_lt_resnet32_lws
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_lws.py
- Name: cifar_lt_resnet32_mixup
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_mixup.py
- Name: cifar_lt_resnet32_mixup_drs
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_mixup_drs.py
- Name: cifar_lt_resnet32_mra_cb_rs
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_mra_cb_rs.py
- Name: cifar_lt_resnet32_mra_decouple
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_mra_decouple.py
- Name: cifar_lt_resnet32_mra_drs
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_mra_drs.py
- Name: cifar_lt_resnet32_mra_head_drs
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_mra_head_drs.py
- Name: cifar_lt_resnet32_mra_plus
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_mra_plus.py
- Name: cifar_lt_resnet32_remix_drs
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_remix_drs.py
- Name: cifar_lt_resnet32_smote
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_smote.py
- Name: cifar_lt_resnet32_tau_norm
  In Collection: cifar_lt
  Config: cifar_lt/resnet32_tau_norm.py
- Name: cifar_lt_vit_b_lift
  In Collection: cifar_lt
  Config: cifar_lt/vit_b_lift.py
- Name: cifar_lt_vit_b_lift_mra
  In Collection: cifar_lt
  Config: cifar_lt/vit_b_lift_mra.py
- Name: coco_format_mask_rcnn_r18_mra_cpu
  In Collection: coco_format
  Config: coco_format/mask_rcnn_r18_mra_cpu.py
- Name: coco_format_mask_rcnn_r50_mra
  In Collection: coco_format
  Config: coco_format/mask_rcnn_r50_mra.py
- Name: demo_digits_erm
  In Collection: demo
  Config: demo/digits_erm.py
- Name: demo_digits_mra
  In Collection: demo
  Config: demo/digits_mra.py
- Name: demo_mask_rcnn_mra
  In Collection: demo
  Config: demo/mask_rcnn_mra.py
- Name: imagenet_lt_resnet10_cb_rs
  In Collection: imagenet_lt
  Config: imagenet_lt/resnet10_cb_rs.py
- Name: imagenet_lt_resnet10_crt
  In Collection: imagenet_lt
  Config: imagenet_lt/resnet10_crt.py
- Name: imagenet_lt_resnet10_erm
  In Collection: imagenet_lt
  Config: imagenet_lt/resnet10_erm.py
- Name: imagenet_lt_resnet10_mixup
  In Collection: imagenet_lt
  Config: imagenet_lt/resnet10_mixup.py
- Name: imagenet_lt_resnet10_mra_cb_rs
  In Collection: imagenet_lt
  Config: imagenet_lt/resnet10_mra_cb_rs.py
- Name: imagenet_lt_resnet10_mra_decouple
  In Collection: imagenet_lt
  Config: imagenet_lt/resnet10_mra_decouple.py
- Name: imagenet_lt_resnet10_smote
  In Collection: imagenet_lt
  Config: imagenet_lt/resnet10_smote.py
- Name: imagenet_lt_vit_b_lift
  In Collection: imagenet_lt
  Config: imagenet_lt/vit_b_lift.py
- Name: imagenet_lt_vit_b_lift_mra
  In Collection: imagenet_lt
  Config: imagenet_lt/vit_b_lift_mra.py
- Name: inat18_resnet50_crt
  In Collection: inat18
  Config: inat18/resnet50_crt.py
- Name: inat18_resnet50_erm
  In Collection: inat18
  Config: inat18/resnet50_erm.py
- Name: inat18_resnet50_mra_decouple
  In Collection: inat18
  Config: inat18/resnet50_mra_decouple.py
- Name: inat18_vit_b_lift
  In Collection: inat18
  Config: inat18/vit_b_lift.py
- Name: inat18_vit_b_lift_mra
  In Collection: inat18
  Config: inat18/vit_b_lift_mra.py
- Name: lvis_cascade_mask_rcnn_r50_mra
  In Collection: lvis
  Config: lvis/cascade_mask_rcnn_r50_mra.py
- Name: lvis_faster_rcnn_r50_mra
  In Collection: lvis
  Config: lvis/faster_rcnn_r50_mra.py
- Name: lvis_mask_rcnn_dinov2_mra
  In Collection: lvis
  Config: lvis/mask_rcnn_dinov2_mra.py
- Name: lvis_mask_rcnn_r101
  In Collection: lvis
  Config: lvis/mask_rcnn_r101.py
- Name: lvis_mask_rcnn_r101_ahrl
  In Collection: lvis
  Config: lvis/mask_rcnn_r101_ahrl.py
- Name: lvis_mask_rcnn_r101_bags
  In Collection: lvis
  Config: lvis/mask_rcnn_r101_bags.py
- Name: lvis_mask_rcnn_r101_baselinepp
  In Collection: lvis
  Config: lvis/mask_rcnn_r101_baselinepp.py
- Name: lvis_mask_rcnn_r101_baselinepp_v05
  In Collection: lvis
  Config: lvis/mask_rcnn_r101_baselinepp_v05.py
- Name: lvis_mask_rcnn_r101_eql
  In Collection: lvis
  Config: lvis/mask_rcnn_r101_eql.py
- Name: lvis_mask_rcnn_r101_mra
  In Collection: lvis
  Config: lvis/mask_rcnn_r101_mra.py
- Name: lvis_mask_rcnn_r101_mra_v05
  In Collection: lvis
  Config: lvis/mask_rcnn_r101_mra_v05.py
- Name: lvis_mask_rcnn_r50
  In Collection: lvis
  Config: lvis/mask_rcnn_r50.py
- Name: lvis_mask_rcnn_r50_ahrl
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_ahrl.py
- Name: lvis_mask_rcnn_r50_bags
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_bags.py
- Name: lvis_mask_rcnn_r50_baselinepp
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_baselinepp.py
- Name: lvis_mask_rcnn_r50_baselinepp_v05
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_baselinepp_v05.py
- Name: lvis_mask_rcnn_r50_droploss
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_droploss.py
- Name: lvis_mask_rcnn_r50_eql
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_eql.py
- Name: lvis_mask_rcnn_r50_eqlv2
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_eqlv2.py
- Name: lvis_mask_rcnn_r50_federated
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_federated.py
- Name: lvis_mask_rcnn_r50_irfs
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_irfs.py
- Name: lvis_mask_rcnn_r50_mra
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_mra.py
- Name: lvis_mask_rcnn_r50_mra_ap_fixed
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_mra_ap_fixed.py
- Name: lvis_mask_rcnn_r50_mra_v05
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_mra_v05.py
- Name: lvis_mask_rcnn_r50_norcal
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_norcal.py
- Name: lvis_mask_rcnn_r50_rfs
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_rfs.py
- Name: lvis_mask_rcnn_r50_seesaw
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_seesaw.py
- Name: lvis_mask_rcnn_r50_seesaw_mra
  In Collection: lvis
  Config: lvis/mask_rcnn_r50_seesaw_mra.py
- Name: own_data_classifier
  In Collection: own_data
  Config: own_data/classifier.py
- Name: own_data_classifier_streamed
  In Collection: own_data
  Config: own_data/classifier_streamed.py
- Name: own_data_foundation
  In Collection: own_data
  Config: own_data/foundation.py
- Name: own_data_token_detector
  In Collection: own_data
  Config: own_data/token_detector.py
- Name: places_lt_resnet152_mra_decouple
  In Collection: places_lt
  Config: places_lt/resnet152_mra_decouple.py
- Name: places_lt_vit_b_lift
  In Collection: places_lt
  Config: places_lt/vit_b_lift.py
- Name: places_lt_vit_b_lift_mra
  In Collection: places_lt
  Config: places_lt/vit_b_lift_mra.py
