#include "render/page.h"

#include <stdarg.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

enum { USUAL_COLUMNS = 100, NARROWEST = 40, LONGEST_UNCUT = 240 };

struct pl_render_options pl_render_options_for(FILE *out) {
    if (!isatty(fileno(out))) return (struct pl_render_options){0};
    struct winsize size = {0};
    ioctl(fileno(out), TIOCGWINSZ, &size);
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return (struct pl_render_options){
        .columns = size.ws_col ? pl_max(size.ws_col, NARROWEST) : USUAL_COLUMNS,
        .colour = !(no_colour && *no_colour) && !(terminal && !strcmp(terminal, "dumb"))};
}

size_t pl_page_width(const struct pl_page *page) {
    return page->options.columns ? pl_min(page->options.columns, USUAL_COLUMNS) : USUAL_COLUMNS;
}

static size_t longest_line(const struct pl_page *page) {
    return page->options.columns ? page->options.columns : LONGEST_UNCUT;
}

void pl_page_put(struct pl_page *page, enum pl_style style, const char *format, ...) {
    static const char *const codes[] = {
        [PL_BOLD] = "1", [PL_FAINT] = "2", [PL_ALARM] = "1;31", [PL_ACCENT] = "36"};
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    size_t room = pl_excess(longest_line(page), page->column);
    if (!room || !*text) return;
    bool styled = page->options.colour && style != PL_PLAIN;
    if (styled) fprintf(page->out, "\033[%sm", codes[style]);
    page->column += pl_text_print(page->out, text, room);
    if (styled) fputs("\033[0m", page->out);
}

void pl_page_pad(struct pl_page *page, size_t column) {
    for (; page->column < pl_min(column, longest_line(page)); page->column++)
        putc_unlocked(' ', page->out);
}

void pl_page_end_line(struct pl_page *page) {
    fputc('\n', page->out);
    page->column = 0;
}

void pl_page_wrap(struct pl_page *page, enum pl_style style, size_t indent, const char *text) {
    while (*(text += strspn(text, " "))) {
        pl_page_pad(page, indent);
        size_t room = pl_excess(pl_page_width(page), page->column), length = strlen(text);
        if (length > room) {
            const char *space = memrchr(text, ' ', room + 1);
            length = space ? (size_t)(space - text) : strcspn(text, " ");
        }
        pl_page_put(page, style, "%.*s", (int)length, text);
        pl_page_end_line(page);
        text += length;
    }
}

void pl_page_heading(struct pl_page *page, const char *text) {
    pl_page_end_line(page);
    pl_page_put(page, PL_BOLD, "%s", text);
    pl_page_end_line(page);
}

char *pl_page_bars(const uint64_t *levels, size_t count, uint64_t highest) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    char *text = pl_zalloc(count + 1, strlen(*bars)), *end = text;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(
            end,
            levels[i]
                ? bars[pl_min(pl_scale(levels[i], PL_COUNT(bars), highest), PL_COUNT(bars) - 1)]
                : " ");
    return text;
}
