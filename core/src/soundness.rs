//! Whether jobs' `depends_on` can be met: every ancestor exists, none is its own, and a step's roots share a fire time.
//!
//! A fault's text is hashed into the job's row, so it depends on the job's ancestors alone, never on what else is asked.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::iter::successors;
use std::rc::Rc;

use crate::Time;
use crate::definition::JobId;
use crate::timetable::{Timetable, Trigger};
use crate::workflow::{Graph, agree};

/// The most jobs of a path, and the most paths, that a fault spells out.
const MAX_SHOWN: usize = 20;

/// The jobs that a job takes its fire times from. A job that is no step is its own root. A chain shares one set.
type Roots<'a> = Rc<BTreeSet<&'a JobId>>;

impl Graph {
    /// What makes each of `jobs` invalid, with the path to it. Ask once for many: each call walks the whole graph.
    pub fn faults<'a>(&'a self, jobs: impl IntoIterator<Item = &'a JobId>, now: Time) -> BTreeMap<JobId, String> {
        let mut survey = Survey { graph: self, now, sound: self.sound(), ends: HashMap::new(), agreed: HashMap::new() };
        jobs.into_iter().filter_map(|id| survey.fault(id).map(|fault| (id.clone(), fault))).collect()
    }

    /// Each job that has no missing ancestor and no cycle above it. Parents are taken before their children.
    fn sound(&self) -> HashMap<&JobId, Roots<'_>> {
        let (mut children, mut unseen_parents) = (HashMap::<&JobId, Vec<&JobId>>::new(), HashMap::new());
        for (id, node) in &self.nodes {
            node.parents.iter().for_each(|parent| children.entry(parent).or_default().push(id));
            unseen_parents.insert(id, node.parents.len());
        }
        let mut ready: Vec<&JobId> = self.nodes.keys().filter(|id| unseen_parents[id] == 0).collect();
        let mut sound = HashMap::<&JobId, Roots<'_>>::new();
        while let Some(id) = ready.pop() {
            let node = &self.nodes[id];
            let inherited = node.parents.iter().filter(|_| node.is_step()).map(|parent| Rc::clone(&sound[parent]));
            let roots = inherited.reduce(union).unwrap_or_else(|| Rc::new([id].into()));
            sound.insert(id, roots);
            for child in children.remove(id).unwrap_or_default() {
                let unseen = unseen_parents.entry(child).or_default();
                *unseen -= 1;
                ready.extend((*unseen == 0).then_some(child));
            }
        }
        sound
    }
}

fn union<'a>(one: Roots<'a>, other: Roots<'a>) -> Roots<'a> {
    if Rc::ptr_eq(&one, &other) || other.is_subset(&one) { one } else { Rc::new(&*one | &*other) }
}

struct Survey<'a> {
    graph: &'a Graph,
    now: Time,
    sound: HashMap<&'a JobId, Roots<'a>>,
    /// The missing job that an unsound one leads to, or `None` for a cycle.
    ends: HashMap<&'a JobId, Option<&'a JobId>>,
    /// Whether each set of roots can share a fire time.
    agreed: HashMap<*const BTreeSet<&'a JobId>, bool>,
}

impl<'a> Survey<'a> {
    fn fault(&mut self, id: &'a JobId) -> Option<String> {
        let Some(roots) = self.sound.get(id) else {
            let missing = self.missing_above(id);
            let path = show(successors(Some(id), |job| self.unsound_parent(job)), missing);
            let cause = if missing.is_some() { "leads to a job that does not exist" } else { "has a cycle" };
            return Some(format!("depends_on {cause}: {path}"));
        };
        let (graph, now) = (self.graph, self.now);
        if roots.len() < 2 || *self.agreed.entry(Rc::as_ptr(roots)).or_insert_with(|| may_coincide(graph, roots, now)) {
            return None;
        }
        let path_to = |root: &&'a JobId| {
            let towards = |job: &&'a JobId| {
                let node = Some(&graph.nodes[*job]).filter(|node| node.is_step())?;
                node.parents.iter().rfind(|parent| self.sound[*parent].contains(root))
            };
            show(successors(Some(id), towards), Some(root))
        };
        Some(format!(
            "its parents can never share a fire time: {}. Give them a common one, or give this job a schedule of its own",
            roots.iter().take(MAX_SHOWN).map(path_to).collect::<Vec<_>>().join("; ")
        ))
    }

    /// Every unsound job that exists has one.
    fn unsound_parent(&self, job: &JobId) -> Option<&'a JobId> {
        self.graph.nodes.get(job)?.parents.iter().find(|parent| !self.sound.contains_key(parent))
    }

    fn missing_above(&mut self, mut job: &'a JobId) -> Option<&'a JobId> {
        let mut walked = Vec::new();
        let end = loop {
            if let Some(known) = self.ends.get(job) {
                break *known;
            }
            // To meet it again on this walk is to have gone round.
            self.ends.insert(job, None);
            walked.push(job);
            let Some(parent) = self.unsound_parent(job) else { break Some(job) };
            job = parent;
        };
        self.ends.extend(walked.into_iter().map(|job| (job, end)));
        end
    }
}

/// Leaves bounds and a calendar's days aside, so that the answer does not change as a workflow nears its end. So a
/// root whose occurrences move off days off may meet any other.
fn may_coincide(graph: &Graph, roots: &Roots<'_>, now: Time) -> bool {
    let nodes = || roots.iter().map(|root| &graph.nodes[*root]);
    // A root with an error of its own is reported there.
    let Some(timetables) = nodes().map(|node| node.timetable.as_ref()).collect::<Option<Vec<_>>>() else { return true };
    let once = timetables.iter().find_map(|own| if let Trigger::Once(at) = own.trigger { Some(at) } else { None });
    let from = once.unwrap_or(now);
    let has_ended = || once.is_none() && timetables.iter().any(|own| own.bare_first_from(from).is_none());
    let counted: Vec<_> = timetables.iter().filter(|own| own.counts_working_days()).collect();
    let can_move = timetables.iter().any(|own| own.can_move());
    nodes().all(|node| node.has_fixed_times())
        && !counted.iter().any(|one| counted.iter().any(|other| one.keeps_apart_from(other)))
        && (can_move || has_ended() || agree(&timetables, from, Timetable::bare_first_from).is_some())
}

/// `path` up to its first repeated job. A long one is cut, and then shows its `end`.
fn show<'a>(path: impl Iterator<Item = &'a JobId>, end: Option<&JobId>) -> String {
    let mut shown: Vec<String> = Vec::new();
    for job in path.map(JobId::to_string) {
        if shown.len() == MAX_SHOWN {
            shown.extend(["…".to_owned()].into_iter().chain(end.map(JobId::to_string)));
            break;
        }
        let closes = shown.contains(&job);
        shown.push(job);
        if closes {
            break;
        }
    }
    shown.join(" -> ")
}
