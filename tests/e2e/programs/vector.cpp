// Allocates through code of the standard library that is inlined into its own.
#include <vector>

#include "fill.h"

namespace model {
struct Table {
    std::vector<double> cells;
    __attribute__((noinline)) void grow(size_t count) {
        cells.resize(count, 1.0); // @resize
    }
};
} // namespace model

int main() {
    std::vector<char> bytes(48 * MIB, 1); // @construct
    model::Table table;
    table.grow(4 * MIB); // @call
    fill(bytes.data(), 1);
    await_end_of_input();
}
