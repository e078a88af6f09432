#!/bin/sh
# A shared MLflow server: runs in PostgreSQL, artifacts in S3, and a login for every caller.
#   DATABASE_URL  postgresql://user:password@host/database
#   ARTIFACTS     s3://bucket/prefix, with MLFLOW_S3_ENDPOINT_URL for a store other than Amazon's
#   MLFLOW_AUTH_CONFIG_PATH and MLFLOW_FLASK_SERVER_SECRET_KEY, as MLflow's basic-auth app wants them
# Further arguments, such as --port, go to `mlflow server`. Give servers a user that can only read.
exec mlflow server --app-name basic-auth \
  --backend-store-uri "${DATABASE_URL:?}" --artifacts-destination "${ARTIFACTS:?}" "$@"
