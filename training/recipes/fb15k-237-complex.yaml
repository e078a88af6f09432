dimension: 160
epochs: 11
batch_size: 384
negatives: 1024
penalty: 0.04
holdouts: 1
