#include "verify/page.h"

#include "report/page.h"

static const struct look {
  const char *result;
  struct chunk label;
  bool gives_reason; /* a risk's is listed once, at the end */
} looks[] = {
    {"refused", {"refused", "good"}, false}, {"contained", {"contained", "good"}, false},
    {"allowed", {"allowed", "good"}, false}, {"risk", {"risk", "warning"}, false},
    {"breach", {"BREACH", "bad"}, true},     {"skipped", {"skipped", "faint"}, true},
};

static void add_probe(struct page *page, const struct value *probe) {
  for (const struct look *look = looks; look < looks + COUNT_OF(looks); look++) {
    if (text_equal(look->result, value_get_string(probe, "result"))) {
      page_wrap(page, (struct chunk){text_format(page->arena, "  %-10s ", look->label.text), look->label.tone},
                (struct chunk){value_get_string(probe, "text"), NULL});
      bool narrowed = text_equal(look->result, "risk") && text_equal(value_get_string(probe, "expected"), "allowed");
      if (look->gives_reason || narrowed) {
        page_wrap(
            page, (struct chunk){text_format(page->arena, "%15s", ""), NULL},
            (struct chunk){narrowed ? "refused, although the policy allows it" : value_get_string(probe, "reason"),
                           "faint"});
      }
    }
  }
}

static struct chunk verdict(struct arena *arena, const struct value *report) {
  const struct value *counts = value_get(report, "counts");
  double breaches = value_get_number(counts, "breach");
  const char *head = breaches > 0 ? text_format(arena, "%.0f BREACH%s", breaches, breaches > 1 ? "ES" : "") : NULL;
  return (struct chunk){text_format(arena, "%s: %.0f as planned, %.0f at known risk, %.0f skipped",
                                    head ? head : "No breach",
                                    value_get_number(counts, "refused") + value_get_number(counts, "contained") +
                                        value_get_number(counts, "allowed"),
                                    value_get_number(counts, "risk"), value_get_number(counts, "skipped")),
                        head ? "bad" : "good"};
}

const struct value *verify_page(struct arena *arena, const struct value *report) {
  struct page page = page_new(arena);
  const char *backend = value_get_string(report, "backend"), *area = "";
  page_heading(&page, "Verification");
  page_row(&page, "Result", verdict(arena, report), NULL);
  page_row(&page, "Backend",
           (struct chunk){backend ? backend : "none: commands run unconfined", backend ? NULL : "bad"}, NULL);
  page_row(&page, "Profile", (struct chunk){value_get_string(report, "profile"), NULL}, NULL);
  page_row(&page, "Workspace", (struct chunk){value_get_string(report, "workspace"), NULL}, NULL);
  list_each(probe, value_get_items(report, "probes")) {
    if (!text_equal(area, value_get_string(probe->value, "area"))) {
      page_heading(&page, area = value_get_string(probe->value, "area"));
    }
    add_probe(&page, probe->value);
  }
  page_sentences(&page, "Remaining risks, confirmed", value_get_items(report, "risks"), "warning");
  page_sentences(&page, "Declared, and shown by no probe", value_get_items(report, "unconfirmed"), NULL);
  page_line(&page, {"", NULL});
  page_line(&page, verdict(arena, report)); /* again, since a terminal shows the end and a window the start */
  return page.lines;
}
