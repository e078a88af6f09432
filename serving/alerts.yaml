# Prometheus alert rules. They expect the scrape job to be named edgewise.
groups:
  - name: edgewise
    rules:
      - alert: EdgewiseDown
        expr: up{job="edgewise"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} can't be scraped."}
      - alert: EdgewiseFailingCalls
        expr: >
          sum(rate(edgewise_requests_total{outcome=~"internal|unavailable|deadline_exceeded"}[5m]))
          / sum(rate(edgewise_requests_total{protocol!="shadow"}[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations: {summary: Over 1% of calls fail.}
      - alert: EdgewiseOverloaded
        expr: sum(rate(edgewise_requests_total{outcome="overloaded"}[5m])) > 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: Calls are being refused. Add workers or replicas.}
      - alert: EdgewiseSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(edgewise_request_seconds_bucket{protocol!="shadow"}[5m]))) > 0.5
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: One call in a hundred takes over half a second.}
      - alert: EdgewiseStale
        expr: max by (part) (edgewise_trouble) == 1
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "The {{ $labels.part }} can't be used, so answers may be out of date."}
      - alert: EdgewiseReplicasDisagree
        expr: max(edgewise_release_version) != min(edgewise_release_version)
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: Replicas serve different releases.}
      - alert: EdgewiseProbabilitiesOff
        expr: abs(edgewise_stated_precision - edgewise_confirmed_precision) > 0.1 and edgewise_reviewed_edges >= 200
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "Verdicts on {{ $labels.relation }} don't bear its probabilities out. Review a sample."}
      - alert: EdgewiseDrift
        expr: edgewise_drift{measure="edges"} > 0.2
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: The graph has grown by a fifth since training. Retrain.}
