#!/bin/sh
# Installs conda-forge packages into /opt/conda, leaving no downloads in the layer.
set -e
micromamba create --quiet --yes --root-prefix /tmp/downloads --prefix /opt/conda --channel conda-forge \
    --ssl-verify "$SSL_CERT_FILE" "$@"
rm -rf /tmp/downloads
