dimension: 160
epochs: 17
negatives: 768
patience: 6
holdouts: 1
