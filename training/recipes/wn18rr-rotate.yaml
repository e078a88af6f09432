dimension: 160
epochs: 8
further_epochs: 10
negatives: 768
initial_angle: 3.14
patience: 6
holdouts: 1
