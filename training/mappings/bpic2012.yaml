# BPI Challenge 2012, loan applications (B.F. van Dongen, 4TU.ResearchData).
# Resource 112 is the system, not a person.
missing: {"org:resource": "112"}
contexts: []
outcome:
  values: {A_ACTIVATED: completed_success, A_CANCELLED: failed_recoverable, A_DECLINED: failed_critical}
relations:
  accepted_by: {activities: A_ACCEPTED}
  offered_by: {activities: O_SENT}
  approved_by: {activities: A_APPROVED}
