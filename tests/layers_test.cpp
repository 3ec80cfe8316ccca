#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>

namespace {

TEST(Layers, IncludeOnlyWhatLiesBelowThem) {
  const std::map<std::string, std::set<std::string>> may_use{
      {"model", {}},
      {"probes", {"model"}},
      {"diagnosis", {"model"}},
      {"monitor", {"model", "probes", "diagnosis", "formats"}},
      {"formats", {"model"}},
      {"exporters", {"model", "formats"}},
      {"config", {"model", "probes"}},
      {"daemon", {"model", "probes", "diagnosis", "monitor", "formats", "exporters", "config"}},
      {"tuning", {"model", "probes", "diagnosis", "monitor", "exporters"}}};
  int includes = 0;
  for (const auto& [layer, below] : may_use) {
    for (const auto& file : std::filesystem::recursive_directory_iterator(SOURCE_DIR "/" + layer)) {
      std::ifstream source(file.path());
      for (std::string line; file.is_regular_file() && std::getline(source, line);) {
        const std::string directive = "#include \"";
        if (!line.starts_with(directive) || !line.contains('/')) continue;  // else in its own folder
        const auto used = line.substr(directive.size(), line.find('/') - directive.size());
        EXPECT_TRUE(used == layer || below.contains(used)) << file.path() << ": " << line;
        ++includes;
      }
    }
  }
  EXPECT_GT(includes, 100);
}

}  // namespace
