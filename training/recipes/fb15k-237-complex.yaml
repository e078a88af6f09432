dimension: 128
epochs: 18
batch_size: 384
negatives: 1536
penalty: 0.04
relation_prediction: 0.25
holdouts: 1
