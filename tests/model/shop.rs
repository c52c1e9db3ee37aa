//! The model: two orders, and one unit in stock.
//!
//! Every fault happens to the first order. Orders share nothing but the stock row, so its rival
//! moves in whole strides, which between them do all that an order can do to that row: hold the
//! unit, buy it, give it back, or be refused.

use contracts::Style;
use contracts::api::Stock;
use internment::Intern;
use memoize::memoize;
use stateright::{Model, Property};

use crate::checkout::{Checkout, Omission};
use crate::properties;
use crate::services::{Clock, sku};
use crate::step::Step;

#[derive(Clone, Copy)]
pub struct Shop {
    pub style: Style,
    pub omission: Option<Omission>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct World {
    pub subject: Checkout,
    pub rival: Intern<Checkout>,
    pub stock: Intern<Stock>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Subject(Step),
    Rival(Stride),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stride {
    Orders,
    Pays,
    Cancels,
}

impl Model for Shop {
    type State = World;
    type Action = Action;

    fn init_states(&self) -> Vec<World> {
        vec![World {
            subject: Checkout::new(1, self.style, self.omission),
            rival: Intern::new(Checkout::new(2, self.style, self.omission)),
            stock: Intern::new(Stock { received: 1, available: 1, ..Stock::none(sku()) }),
        }]
    }

    fn actions(&self, world: &World, actions: &mut Vec<Action>) {
        actions.extend(world.subject.steps().into_iter().map(Action::Subject));
        match world.rival.order {
            None => actions.push(Action::Rival(Stride::Orders)),
            Some(_) if world.rival.is_settled() => {}
            Some(_) => actions.extend([Stride::Pays, Stride::Cancels].map(Action::Rival)),
        }
    }

    fn next_state(&self, world: &World, action: Action) -> Option<World> {
        let mut next = *world;
        match action {
            Action::Subject(step) => next.subject.take(step, &mut next.stock),
            Action::Rival(stride) => {
                (next.rival, next.stock) = take_stride(world.rival, world.stock, stride);
            }
        }
        (next != *world).then_some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        properties::guarantees().into_iter().chain(properties::witnesses()).collect()
    }
}

#[memoize]
fn take_stride(
    rival: Intern<Checkout>,
    stock: Intern<Stock>,
    stride: Stride,
) -> (Intern<Checkout>, Intern<Stock>) {
    let (mut rival, mut stock) = (*rival, stock);
    match stride {
        Stride::Orders => rival.take(Step::Submit, &mut stock),
        Stride::Cancels => rival.take(Step::Cancel, &mut stock),
        Stride::Pays => {
            rival.run(&mut stock, |rival, step| step != Step::Remind && rival.must_take(step));
        }
    }
    rival.run(&mut stock, |_, step| matches!(step, Step::Deliver(_, _, Clock::InTime)));
    (Intern::new(rival), stock)
}
