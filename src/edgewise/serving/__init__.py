"""Transports: one BentoML service that answers over HTTP and gRPC."""
