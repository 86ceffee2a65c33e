#pragma once

#include "service.h"

// Indexes the text files under the service's folder, before any request, and logs each file that it
// leaves out. False after kw_fail.
bool folder_index(struct service *service);
