dimension: 160
epochs: 17
batch_size: 256
negatives: 768
penalty: 0.08
patience: 6
holdouts: 1
