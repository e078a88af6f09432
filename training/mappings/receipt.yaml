# The receipt phase of a permit process (J.C.A.M. Buijs, 4TU.ResearchData), as CSV or XES.
# It has the standard XES column names, and no outcome.
contexts: ["case:channel", "case:department"]
people: ["case:responsible"]
relations:
  proposed_by: {column: "case:responsible", take: first}
  checked_by: {activities: [T02 Check confirmation of receipt]}
  approved_by: {activities: [T04 Determine confirmation of receipt]}
