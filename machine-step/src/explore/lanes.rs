//! The inputs of an instance that has several lanes, a row under way or children, and what each sets off.

use super::recorder::Abstract;
use super::{Branch, Explorer, Input, Position, Transition};
use crate::configuration::{Admission, Alarm, Configuration, Duty, Lane, Notice, Reason};
use crate::graph::{Details, Kind, Nature, StateId, TimerId, Trigger};

impl<D: Details> Explorer<'_, D> {
    pub(super) fn inputs_of_lanes(&self, position: &Position, instance: &Configuration<Abstract>) -> Vec<Input> {
        let graph = self.graph;
        // What is unseen may happen in the middle of an automatic chain, which its own steps are part of.
        let unseen = instance.regions.iter().filter(|lane| self.unseen_triggers(instance, lane).next().is_some());
        let mut inputs: Vec<_> = unseen.filter_map(|lane| Some(Input::Unseen(graph.parent(lane.region?)?))).collect();
        if instance.duty(graph).is_some() {
            inputs.insert(0, Input::Automatic);
            return inputs;
        }
        inputs.extend(instance.lanes().filter(|lane| lane.is_acting()).map(|lane| Input::Answer(lane.state)));
        if instance.cause().is_some() {
            inputs.push(Input::Retry);
            return inputs;
        }
        let is_busy = instance.is_busy();
        let admits = |trigger| !is_busy || instance.admission(graph, trigger) != Admission::Later;
        for lane in instance.lanes().filter(|lane| !graph.is_unseen(lane.state)) {
            for group in graph.groups_of(lane.state) {
                let input = match group.trigger {
                    Trigger::Event(event) => Input::Event(event),
                    Trigger::Timer(timer) if position.has_spent(timer) => continue,
                    Trigger::Timer(timer) if self.must_wait_in(position, instance, lane, timer) => continue,
                    Trigger::Timer(timer) => Input::Timer(timer),
                    Trigger::Parked(child) if instance.live_children(child) > 0 => Input::Parked(child),
                    Trigger::Arrival | Trigger::Done if graph.kind != Kind::Durable => Input::Resume,
                    _ => continue,
                };
                if !inputs.contains(&input) && (input == Input::Resume || admits(group.trigger)) {
                    inputs.push(input);
                }
            }
        }
        let live = instance.live.iter().map(|&(child, _)| child);
        inputs.extend(
            live.filter(|&child| instance.hears(graph, child) && admits(Trigger::Ended(child))).map(Input::Ended),
        );
        inputs
    }

    /// The timers of a busy instance may be held, so that a later one which interrupts goes first.
    fn must_wait_in(
        &self,
        position: &Position,
        instance: &Configuration<Abstract>,
        lane: &Lane<Abstract>,
        timer: TimerId,
    ) -> bool {
        self.knows_spent_timers && !instance.is_busy() && self.is_preceded(position, lane.state, timer)
    }

    fn unseen_triggers<'s>(
        &'s self,
        instance: &'s Configuration<Abstract>,
        lane: &Lane<Abstract>,
    ) -> impl Iterator<Item = Trigger> + 's {
        let groups = if self.graph.is_unseen(lane.state) { self.graph.groups_of(lane.state) } else { &[] };
        let triggers = groups.iter().map(|group| group.trigger);
        triggers.filter(move |&trigger| instance.admission(self.graph, trigger) == Admission::Now)
    }

    fn unseen_lane<'i>(&self, instance: &'i Configuration<Abstract>, fork: StateId) -> Option<&'i Lane<Abstract>> {
        let is_of_fork = |lane: &Lane<Abstract>| lane.region.and_then(|region| self.graph.parent(region)) == Some(fork);
        instance.regions.iter().find(|lane| self.graph.is_unseen(lane.state) && is_of_fork(lane))
    }

    /// The indices of the groups that an input fires, or whose row it goes on with.
    pub(crate) fn groups_fired_at(&self, position: &Position, input: Input) -> Vec<usize> {
        position.instance().map(|instance| self.groups_fired(instance, input)).unwrap_or_default()
    }

    fn groups_fired(&self, instance: &Configuration<Abstract>, input: Input) -> Vec<usize> {
        let graph = self.graph;
        let offered = |trigger| {
            let lanes = instance.lanes().filter(|lane| instance.is_offered(graph, lane, trigger));
            lanes.filter_map(|lane| graph.group_index(lane.state, trigger)).collect()
        };
        let of_lane = |lane: &Lane<Abstract>| graph.group_index(lane.state, lane.firings().next()?.reason.trigger()?);
        let own = match input {
            Input::Event(event) => return offered(Trigger::Event(event)),
            Input::Timer(timer) => return offered(Trigger::Timer(timer)),
            Input::Ended(child) => return offered(Trigger::Ended(child)),
            Input::Parked(child) => return offered(Trigger::Parked(child)),
            Input::Create | Input::Adopt(_) | Input::Unseen(_) => None,
            Input::Resume => instance.lanes().find_map(|lane| graph.group_index(lane.state, Trigger::Arrival)),
            Input::Answer(state) => instance.lanes().find(|lane| lane.state == state).and_then(of_lane),
            Input::Retry => instance.lanes().find(|lane| lane.parked.is_some()).and_then(of_lane),
            Input::Automatic => instance.duty(graph).and_then(|(lane, duty)| match duty {
                Duty::Wake => graph.group_index(instance.lane(lane).state, Trigger::Arrival),
                Duty::Announce(trigger) => graph.group_index(instance.lane(lane).state, trigger),
                _ => of_lane(instance.lane(lane)),
            }),
        };
        Vec::from_iter(own)
    }

    pub(super) fn transitions_of_lanes(
        &self,
        position: &Position,
        instance: &Configuration<Abstract>,
        input: Input,
    ) -> Vec<Transition> {
        let (mut branch, mut found) = (self.branch_at(position, None), Vec::new());
        let group = self.groups_fired(instance, input).first().copied();
        let mut branches = Vec::new();
        match input {
            Input::Event(event) => branch.fire(event),
            Input::Timer(timer) => branch.stepper().fire_alarm(Alarm::Timer(timer)),
            Input::Parked(child) => branch.stepper().fire_notice(child, Notice::Parked, ()),
            Input::Ended(child) => {
                let mut not_the_last = branch.clone();
                not_the_last.instance.set_live_children(child, 2);
                not_the_last.stepper().fire_notice(child, Notice::Ended, ());
                branches.push(not_the_last);
                branch.stepper().fire_notice(child, Notice::Ended, ());
            }
            Input::Answer(state) => {
                branch.instance.turn = instance.lanes().position(|lane| lane.state == state).unwrap_or(0);
                self.answer(&mut branch, &mut branches);
            }
            Input::Unseen(fork) => {
                for trigger in
                    self.unseen_lane(instance, fork).into_iter().flat_map(|it| self.unseen_triggers(instance, it))
                {
                    let (Trigger::Event(event), mut branch) = (trigger, branch.clone()) else { continue };
                    branch.fire(event);
                    self.follow(vec![branch], input, None, position, &mut found);
                }
                return found;
            }
            Input::Resume => branch.stepper().resume(),
            Input::Retry => branch.stepper().retry(),
            Input::Automatic => branches.extend(self.without_cut_event(&branch)),
            Input::Create | Input::Adopt(_) => {}
        }
        branches.insert(0, branch);
        self.follow(branches, input, group, position, &mut found);
        found
    }

    /// Events come as letters, which are offered again after a cut. A caller's is not, and may be fired anew.
    fn without_cut_event<'b>(&self, branch: &Branch<'b, D>) -> Option<Branch<'b, D>> {
        let (lane, _) = branch.instance.duty(self.graph).filter(|&(_, duty)| duty == Duty::Fire)?;
        let Lane { next: None, set_aside, .. } = branch.instance.lane(lane) else { return None };
        matches!(set_aside.first()?.reason, Reason::Event { .. }).then(|| {
            let mut other = branch.clone();
            other.instance.lane_mut(lane).set_aside.remove(0);
            other
        })
    }

    /// Whether something else may happen before the action that is being asked about ends.
    pub(super) fn can_be_overtaken(&self, branch: &Branch<D>) -> bool {
        let (graph, instance) = (self.graph, &branch.instance);
        let interrupts = |lane: &Lane<Abstract>| {
            graph.groups_of(lane.state).iter().flat_map(|group| graph.rows_of(group)).any(|row| row.interrupts)
        };
        let is_alone = || {
            instance.work().is_some_and(|work| work.scope.home.is_none())
                && instance.lanes().filter(|lane| lane.work().is_some()).count() == 1
                && !(instance.is_interruptible(graph) && instance.lanes().any(interrupts))
        };
        graph.kind == Kind::Durable
            && graph.is_concurrent()
            && instance.attempt().is_some_and(|attempt| graph.nature(attempt.action) != Nature::Inline)
            && !is_alone()
    }
}
