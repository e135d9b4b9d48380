extern "C" {
#include "feature/agent/toml_filter.h"
}

#include <cstdint>
#include <cstring>
#include <map>
#include <sstream>
#include <toml.hpp>

namespace {

#if TOML11_VERSION_MAJOR >= 4
using value = toml::ordered_value;
value parse(std::istream &in) {
  return toml::parse<toml::ordered_type_config>(in, "", toml::spec::v(1, 1, 0));
}
size_t line_of(const toml::syntax_error &error) {
  return error.errors().at(0).locations().at(0).first.first_line_number();
}
bool is_section(const value &item) {
  return item.is_table() && item.as_table_fmt().fmt != toml::table_format::oneline &&
         item.as_table_fmt().fmt != toml::table_format::multiline_oneline;
}
std::string format(const value &document) {
  return toml::format(document);
}
#else
using value = toml::basic_value<toml::discard_comments, std::map>;
value parse(std::istream &in) {
  return toml::parse<toml::discard_comments, std::map>(in, "");
}
size_t line_of(const toml::syntax_error &error) {
  return error.location().line();
}
bool is_section(const value &item) {
  return item.is_table() && item.location().line_str()[item.location().column() - 1] != '{';
}
/* Version 3 loses blanks where it wraps a long string, and a first newline from a literal one. */
std::string format(const value &document) {
  return toml::format(document, SIZE_MAX);
}
#endif

struct filter {
  bool (*objects)(const void *context, const char *text);
  const void *context;

  /* Returns whether the item itself may stay. The name of a section is not that of a setting. */
  bool sift(value &item) const {
    if (item.is_string()) {
      std::string text = toml::get<std::string>(item);
      item = value(text); /* which is no longer literal, and has no comment */
      return !objects(context, text.c_str());
    }
    bool stays = true;
    item.comments().clear();
    for (size_t i = 0; item.is_array() && i < item.as_array().size(); i++) {
      stays &= sift(item.as_array()[i]);
    }
    if (item.is_table()) {
      value::table_type kept;
      for (auto &member : item.as_table()) {
        if (sift(member.second) && (!objects(context, (member.first + "=").c_str()) || is_section(member.second))) {
          kept.emplace(member.first, std::move(member.second));
        }
      }
      item.as_table() = std::move(kept);
    }
    return stays;
  }
};

} // namespace

char *toml_filter(const char *text, bool (*objects)(const void *context, const char *text), const void *context,
                  size_t *line) try {
  std::istringstream in(text);
  value document = parse(in);
  filter{objects, context}.sift(document);
  return strdup(::format(document).c_str());
} catch (const toml::syntax_error &error) { /* its message would quote the secret */
  *line = line_of(error);
  return nullptr;
} catch (const std::exception &) {
  *line = 0;
  return nullptr;
}
