dimension: 160
epochs: 24
batch_size: 256
negatives: 768
patience: 6
holdouts: 1
