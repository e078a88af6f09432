"""What auditors act on: classes of gaps, inferred edges, reasons and audits."""
