epochs: 10
batch_size: 256
negatives: 768
holdouts: 1
