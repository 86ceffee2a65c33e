// The file of a row for each request.
#pragma once

#include <stdio.h>

#include "lab/request.h"
#include "workload/workload.h"

// Writes the header. Null, with `error` set, on failure.
FILE *lab_csv_open(const char *path, struct kw_error *error);
// `finished` is when the reply left, or LAB_NEVER.
void lab_csv_row(FILE *csv, const struct kw_workload_info *workload,
                 const struct lab_request *request, uint64_t finished);
// False, with `error` set, if any write failed.
bool lab_csv_close(FILE *csv, const char *path, struct kw_error *error);
