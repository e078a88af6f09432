dimension: 200
epochs: 4
further_epochs: 20
negatives: 512
penalty: 0.01
relation_prediction: 1
dropout: 0.2
holdouts: 1
