# Written by robocal. Keep the last line: it shows that the file is whole.
format_version: 1
method: geometric
has_origin: true
held_out_error: 0.0
pixel_noise: 0.1
cameras:
- image_size: [1280, 1024]
  sampled_to: [0.0, 0.0]
  focal_length: [1050.0, 1050.0]
  principal_point: [647.0, 507.0]
  fisheye: false
  distortion: [-0.12, 0.03, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
  pose:
    frame_id: world
    position: [-0.9627509065310547, -2.637467814610759, 2.0568226998252697]
    orientation: [0.8097165782390034, -0.14316486846452536, 0.09908311669424663, -0.5603975547311117]
- image_size: [1280, 1024]
  sampled_to: [0.0, 0.0]
  focal_length: [1075.0, 1075.0]
  principal_point: [636.0, 515.0]
  fisheye: false
  distortion: [-0.12, 0.03, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
  pose:
    frame_id: world
    position: [0.9474893861289837, -2.59565869390318, 2.168255026925951]
    orientation: [0.8207618442342206, 0.14511776667095705, -0.09620019424483618, -0.5440922269918314]
# end
