// The peer for reading traces: simdjson On-Demand adding up the durations of each name.
#include <iostream>
#include <simdjson.h>
#include <string_view>
#include <unordered_map>

static size_t count_names(simdjson::ondemand::parser &parser, const char *path) {
    const simdjson::padded_string json = simdjson::padded_string::load(path);
    simdjson::ondemand::document document = parser.iterate(json);
    std::unordered_map<std::string_view, double> time_by_name;
    for (auto event : document["traceEvents"].get_array()) {
        std::string_view name;
        double time = 0;
        for (simdjson::ondemand::field member : event.get_object()) {
            if (member.key() == "dur") time = member.value().get_double();
            else if (member.key() == "name") name = member.value().get_string();
        }
        time_by_name[name] += time;
    }
    return time_by_name.size();
}

int main(int argc, char **argv) try {
    simdjson::ondemand::parser parser;
    for (int i = 1; i < argc; i++) std::cout << count_names(parser, argv[i]) << '\n';
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
