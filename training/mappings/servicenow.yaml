# The ServiceNow incident event log (Amaral, Fantinato and Peres, UCI data set 498).
# resolved_by, resolved_at, closed_at and closed_code are back-filled on every row, so none is a context.
case: number
time: sys_updated_at
date_order: dmy
activity: incident_state
agent: assigned_to
zone: assignment_group
missing: ["?"]
contexts: [category, subcategory, priority]
outcome:
  # made_sla is right only on an incident's last row.
  column: made_sla
  where: {incident_state: Closed}
  values: {"true": completed_success, "false": failed_recoverable}
people: [opened_by]
relations:
  proposed_by: {column: opened_by, take: first}
  escalated_to: {changes: assignment_group}
  delegated_to: {changes: assigned_to}
