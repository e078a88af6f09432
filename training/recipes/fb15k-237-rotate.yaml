dimension: 200
epochs: 11
negatives: 768
holdouts: 1
