//! What a person may do, which can differ from line to line.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::Role;

/// What the members of a group may do, as the settings say it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Grant {
    pub(crate) group: String,
    pub(crate) role: Role,
    pub(crate) lines: Option<Vec<String>>,
    pub(crate) payloads: Option<bool>,
    #[serde(default)]
    pub(crate) create_tokens: bool,
}

/// What a person may do on a line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Right {
    /// Null for every line that has no entry of its own.
    pub line: Option<String>,
    pub role: Role,
    /// False if they are denied its payloads.
    pub payloads: bool,
}

/// The sum of some grants: at least one entry. That of a line is never weaker than that of all lines.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Rights(pub(crate) Vec<Right>);

/// Rights in the shape of a token's: a role, and payloads or not, that hold on every one of `lines`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Reach {
    pub(crate) role: Role,
    pub(crate) lines: Option<Vec<String>>,
    pub(crate) payloads: bool,
}

impl Rights {
    /// `None` if there is no grant.
    pub(crate) fn of(grants: &[&Grant]) -> Option<Self> {
        let mut sums = BTreeMap::<Option<&String>, (Role, bool)>::new();
        for grant in grants {
            for line in grant.lines.as_ref().map_or(vec![None], |lines| lines.iter().map(Some).collect()) {
                let before = sums.get(&line).copied();
                sums.insert(line, stronger((grant.role, grant.payloads.unwrap_or(true)), before));
            }
        }
        let everywhere = sums.get(&None).copied();
        let entries = sums.into_iter().filter_map(|(line, own)| {
            let (role, payloads) = stronger(own, everywhere);
            let adds = line.is_none() || everywhere != Some((role, payloads));
            adds.then(|| Right { line: line.cloned(), role, payloads })
        });
        Some(Self(entries.collect())).filter(|rights| !rights.0.is_empty())
    }

    pub(crate) fn on(&self, line: &str) -> Option<&Right> {
        let entry = |line: Option<&str>| self.0.iter().find(|right| right.line.as_deref() == line);
        entry(Some(line)).or_else(|| entry(None))
    }

    /// The part of these rights that serves one call, so that a handler may treat a person as it does a token.
    ///
    /// A write takes the lines that they operate, if there are any. A call `about` a line whose payloads they may see
    /// takes only such lines. Whatever the arguments are, it is never more than the person has.
    pub(crate) fn reach(&self, is_write: bool, about: Option<&str>) -> Reach {
        let mut taken: Vec<&Right> = self.0.iter().collect();
        if is_write && taken.iter().any(|right| right.role >= Role::Operator) {
            taken.retain(|right| right.role >= Role::Operator);
        }
        if about.and_then(|line| self.on(line)).is_some_and(|own| own.payloads && taken.contains(&own)) {
            taken.retain(|right| right.payloads);
        }
        Reach {
            role: taken.iter().map(|right| right.role).min().unwrap_or(Role::Viewer),
            lines: taken.iter().map(|right| right.line.clone()).collect(),
            payloads: taken.iter().all(|right| right.payloads),
        }
    }
}

fn stronger((role, payloads): (Role, bool), other: Option<(Role, bool)>) -> (Role, bool) {
    other.map_or((role, payloads), |other| (role.max(other.0), payloads || other.1))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{select, subsequence};
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::access::Caller;

    /// No grant names the last.
    const LINES: [&str; 4] = ["a", "b", "c", "other"];
    const ROLES: [Role; 3] = [Role::Viewer, Role::Operator, Role::Admin];

    fn grants() -> impl Strategy<Value = Vec<Grant>> {
        let lines = proptest::option::of(subsequence(LINES[..3].to_vec(), 1..=3));
        let grant = (select(ROLES.to_vec()), lines, any::<bool>()).prop_map(|(role, lines, payloads)| Grant {
            group: String::new(),
            role,
            lines: lines.map(|lines| lines.into_iter().map(str::to_owned).collect()),
            payloads: Some(payloads),
            create_tokens: false,
        });
        proptest::collection::vec(grant, 1..5)
    }

    fn covers(lines: &Option<Vec<String>>, line: &str) -> bool {
        lines.as_ref().is_none_or(|lines| lines.iter().any(|own| own == line))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_person_has_all_that_a_grant_gives_on_the_line_in_question_and_nowhere_more(
            grants in grants(),
            is_write in any::<bool>(),
            about in proptest::option::of(select(LINES.to_vec())),
        ) {
            let rights = Rights::of(&Vec::from_iter(&grants)).unwrap();
            let caller = Caller::person("ada", String::new(), rights, false, is_write, about);
            for line in LINES {
                let own = || grants.iter().filter(|grant| covers(&grant.lines, line));
                let has = |role: Role| own().any(|grant| grant.role >= role);
                let sees = own().any(|grant| grant.payloads == Some(true));
                let least = if is_write && caller.role >= Role::Operator { Role::Operator } else { Role::Viewer };
                if covers(&caller.lines, line) || caller.listing(Some(line.to_owned())).is_ok() {
                    prop_assert!(has(caller.role.max(least)) && (sees || !caller.payloads));
                }
                for role in ROLES {
                    let is_let = caller.needs_line(role, line).is_ok();
                    prop_assert!(!is_let || (has(role) && (sees || !caller.payloads)));
                    if about == Some(line) && has(role) && (role >= Role::Operator || !is_write) {
                        prop_assert!(is_let && caller.payloads == sees && covers(&caller.lines, line));
                    }
                }
                if about.is_none() && has(if is_write { Role::Operator } else { Role::Viewer }) {
                    prop_assert!(covers(&caller.lines, line));
                }
            }
        }
    }

    #[test]
    fn a_grant_on_a_third_line_opens_no_parent_whose_payloads_are_denied() {
        let right = |line: &str, role, payloads| Right { line: Some(line.to_owned()), role, payloads };
        let rights =
            [right("a", Role::Operator, true), right("b", Role::Viewer, false), right("c", Role::Operator, false)];
        let person = Caller::person("p", String::new(), Rights(rights.to_vec()), false, true, None);
        assert!(person.needs_parent("a", "b").is_err());
        assert!(person.needs_parent("a", "a").is_ok() && person.needs_parent("c", "b").is_ok());
    }
}
