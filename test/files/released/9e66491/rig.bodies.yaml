# Written by robocal. Keep the last line: it shows that the file is whole.
format_version: 1
bodies:
  drone:
    markers:
    - position: [-0.09, -0.08501, -0.04504]
      color: 1
    - position: [-0.04999, 0.10998, 0.02503]
      color: 1
    - position: [0.12997, 0.00991, 2.0e-05]
      color: 1
    - position: [0.01001, -0.03488, 0.01999]
      color: 1
# end
