dimension: 200
epochs: 18
batch_size: 256
negatives: 768
dropout: 0.05
holdouts: 1
