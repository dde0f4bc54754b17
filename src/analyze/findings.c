#include "analyze/findings.h"

#include "analyze/labels.h"
#include "base/units.h"

void pl_findings_add(struct pl_report *report, enum pl_severity severity, char *title,
                     char *evidence, char *advice) {
    size_t position = 0;
    while (position < arrlenu(report->findings) && report->findings[position].severity >= severity)
        position++;
    struct pl_finding finding = {severity};
    finding.title = title;
    finding.evidence = evidence;
    finding.advice = advice;
    arrins(report->findings, position, finding);
}

char *pl_findings_describe(const struct pl_model *model, const struct pl_breakdown *held) {
    if (!arrlen(held->sites)) return pl_format("It held %s.", pl_size_text(held->bytes).text);
    PL_AUTO_FREE char *place = pl_label_place(model, held->sites[0].frame);
    return pl_format("It held %s, of which %s came from %s.", pl_size_text(held->bytes).text,
                     pl_size_text(held->sites[0].resident_bytes).text, place);
}

void pl_findings_make(struct pl_report *report) {
    pl_find_failures(report);
    pl_find_excess(report);
    pl_find_waste(report);
    pl_find_delays(report);
    if (report->findings) report->severity = report->findings->severity;
    PL_EACH (device, report->devices) {
        if (device->severity > report->severity) report->severity = device->severity;
    }
}

void pl_findings_free(struct pl_finding *findings) {
    PL_EACH (finding, findings) {
        free(finding->title);
        free(finding->evidence);
        free(finding->advice);
    }
    arrfree(findings);
}
