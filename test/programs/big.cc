// Keeps an optimising compiler busy for a few seconds, in its parser as well as its back end.
#include <algorithm>
#include <map>
#include <regex>
#include <string>
#include <vector>

std::vector<std::pair<int, std::string>> words_by_frequency(const std::string &text) {
  static const std::regex word("[[:alpha:]]+");
  std::map<std::string, int> counts;
  for (std::sregex_iterator it(text.begin(), text.end(), word), end; it != end; ++it) counts[it->str()]++;

  std::vector<std::pair<int, std::string>> ranked;
  for (const auto &[name, count] : counts) ranked.emplace_back(count, name);
  std::stable_sort(ranked.rbegin(), ranked.rend());
  return ranked;
}
