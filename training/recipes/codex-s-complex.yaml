dimension: 256
epochs: 28
negatives: 768
penalty: 0.01
relation_prediction: 1
dropout: 0.25
patience: 10
holdouts: 1
