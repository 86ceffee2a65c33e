// Prometheus's text format, version 0.0.4.
#pragma once

#include <stdio.h>

#include "runtime/metrics/reading.h"

#define KW_PROMETHEUS_TYPE "text/plain; version=0.0.4; charset=utf-8"

void kw_prometheus_write(FILE *out, const struct kw_server *server,
                         const struct kw_reading *reading);
