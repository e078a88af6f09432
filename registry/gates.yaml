# The promotion gates, at their defaults. Edit a copy, and pass it as --gates or in EDGEWISE_GATES.
# A tolerance of inf switches its comparison off.

# MRR and the Brier score may be worse by their tolerance plus this many standard errors of the difference.
standard_errors: 2

# Tolerance for held-out MRR: over all relations, and for the tails of critical ones.
mrr_drop: 0.01

# Tolerance for the distance between stated and real shares on the hold-out, beyond those standard errors.
calibration_error_rise: 0.03

# Tolerance for the competence model's Brier score on later decisions.
brier_rise: 0.005

# The share of the champion's entities that the candidate must still know. It catches a truncated export.
entities_kept: 0.5

# A top-10 query may take this many times the champion's time, or latency_free_ms if that is more.
latency_ratio: 3
latency_free_ms: 5
