//! JUnit XML: one test case for each run.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{Summary, Verdict, table::seconds};
use crate::verdict::Regression;

fn format_classname(cluster: &str, kubernetes: &str) -> String {
    format!("unkind.{cluster}.{}", kubernetes.replace('.', "_"))
}

fn build_regression_case(regression: &Regression) -> TestCase {
    let Regression { run, step, .. } = regression;
    let [actual, baseline, noise] =
        [regression.seconds, regression.baseline_seconds, regression.noise_seconds].map(seconds);
    let message = format!("{step} is slower than the baseline: {actual}, baseline {baseline}, noise {noise}");
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status.set_message(&message).set_description(&message);
    let mut case = TestCase::new(format!("{}: {step}, against the baseline", run.name), status);
    case.set_classname(format_classname(&run.cluster, &run.kubernetes)).set_time(Duration::ZERO);
    case
}

pub(super) fn render(summary: &Summary) -> String {
    let mut suite = TestSuite::new("unkind");
    suite.add_properties(super::sign_off::list_sign_off_entries(summary.results));
    for result in summary.results {
        let mut status = match result.verdict {
            Verdict::Passed | Verdict::Reproduced => TestCaseStatus::success(),
            Verdict::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Verdict::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        let message = result.message.as_deref().unwrap_or_default();
        status
            .set_message(message.lines().next().unwrap_or_default())
            .set_description(super::summary::format_explanation(result));
        let mut case = TestCase::new(result.format_title(), status);
        case.set_classname(format_classname(&result.cluster, &result.kubernetes));
        case.set_time(Duration::try_from_secs_f64(result.seconds).unwrap_or_default());
        let steps =
            result.steps.iter().map(|step| format!("{:?} {} ({:.1} s)\n", step.status, step.name, step.seconds));
        let target = result.target.iter().map(|target| format!("target {}: {}\n", target.node, target.pods.join(", ")));
        let monitors = result.monitors.iter().map(|monitor| format!("monitor {}: {}\n", monitor.name, monitor.summary));
        case.set_system_out(format!("{}\n{}", result.verdict, steps.chain(target).chain(monitors).collect::<String>()));
        suite.add_test_case(case);
    }
    suite.add_test_cases(summary.regressions.iter().map(build_regression_case));
    for gap in summary.get_gaps() {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(gap);
        let mut case = TestCase::new(gap, status);
        case.set_classname("unkind").set_time(Duration::ZERO);
        suite.add_test_case(case);
    }
    // Some consumers, such as dorny/test-reporter, have no default for a missing `time`.
    let total_time =
        suite.test_cases.iter().filter_map(|case| case.time).fold(Duration::ZERO, Duration::saturating_add);
    suite.set_time(total_time);
    let mut report = Report::new("unkind");
    report.set_time(total_time).add_test_suite(suite);
    // quick-junit removes the control characters that XML 1.0 forbids, but not these two.
    report.to_string().expect("writing to a string does not fail").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verdict::{RunResult, StepResult};

    #[test]
    fn verdicts_are_counted_and_text_stays_text() {
        let run = |verdict| RunResult { verdict, message: Some("</failure>\0\x1b[31m&".into()), ..Default::default() };
        let xml =
            render(&Summary::new(&[&run(Verdict::Reproduced), &run(Verdict::Failed), &run(Verdict::Error)], None));
        assert!(
            xml.contains(r#"tests="3""#) && xml.contains(r#"failures="1""#) && xml.contains(r#"errors="1""#),
            "{xml}"
        );
        assert!(xml.contains("&lt;/failure&gt;&amp;") && !xml.contains(['\0', '\x1b']), "{xml}");
    }

    #[test]
    fn no_field_can_add_a_character_that_xml_forbids() {
        let characters = ('\0'..='\u{ff}').filter(|character| *character != '\x1b').chain('\u{fff0}'..='\u{10001}');
        let text = format!("{}]]>", String::from_iter(characters.rev()));
        let result = RunResult {
            name: text.clone(),
            cluster: text.clone(),
            message: Some(text.clone()),
            steps: vec![StepResult { name: text.clone(), ..Default::default() }],
            ..Default::default()
        };
        let xml = render(&Summary::new(&[&result], None).add_gaps(&[text]));
        let is_allowed = |character| matches!(character, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..);
        assert!(xml.chars().all(is_allowed) && !xml.contains("]]>"), "{xml:?}");
    }
}
