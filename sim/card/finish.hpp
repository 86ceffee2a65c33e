// Ends a Verilated model's run.
#pragma once

#include <string>

#include <unistd.h>
#include <verilated.h>

namespace keyway::sim {

// A model built for `make coverage` leaves its counts in the working directory.
template <typename Model> void finish(Model &model) {
    model.final();
#if VM_COVERAGE
    static unsigned finished = 0;
    model.contextp()->coveragep()->write(std::to_string(getpid()) + "-" +
                                         std::to_string(finished++) + ".dat");
#endif
}

} // namespace keyway::sim
