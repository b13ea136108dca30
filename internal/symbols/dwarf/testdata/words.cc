// Templates, lambdas and exceptions: deep inline chains, cold parts and shared functions.
#include <algorithm>
#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#ifdef SECOND_UNIT
int unused(int n) { return std::to_string(n).size() + std::vector<int>(n).size(); }

std::map<std::string, int> count(const std::vector<std::string> &words) {
	std::map<std::string, int> counts;
	for (const auto &word : words) {
		if (word.empty())
			throw std::invalid_argument("empty word after " + std::to_string(counts.size()));
		counts[word]++;
	}
	return counts;
}
#else
std::map<std::string, int> count(const std::vector<std::string> &words);

int main(int argc, char **argv) {
	auto counts = count({argv, argv + argc});
	std::vector<std::pair<std::string, int>> rows(counts.begin(), counts.end());
	std::sort(rows.begin(), rows.end(), [](auto &a, auto &b) { return a.second > b.second; });
	auto print = [](auto &row) __attribute__((noinline)) { std::puts((row.first + std::to_string(row.second)).c_str()); };
	std::for_each(rows.begin(), rows.end(), print);
}
#endif
