//! Rows that a worker remembers must never decide what the database would not.

use anyhow::Result;
use futures::future::try_join_all;
use sagabus::{Batch, Context, Effects, Failure, Never, Requests, Rows, Service, Table};

use super::rig::{Rig, new_saga};

const BALANCES: Table<i32, i32> = Table::json("balance", "id").mostly_new();

/// Takes one from a balance that starts at 50, and tells whether there was one to take.
struct Till;

impl Service for Till {
    type Message = Never;
    type Timer = Never;
    type Call = Never;
    type Input = i32;
    type State = Rows<i32, i32>;
    type Reply = bool;

    fn on_message(&self, message: Never, _: &mut Context) -> Option<i32> {
        match message {}
    }

    async fn load(&self, batch: &mut Batch<'_>, ids: &[&i32]) -> Result<Self::State, Failure> {
        Ok(BALANCES.load(batch, sagabus::column(ids, |id| **id)).await?)
    }

    fn decide(
        &self,
        balances: &mut Self::State,
        id: &i32,
        _: &mut Effects,
    ) -> Result<bool, Failure> {
        let balance = *balances.get(id).unwrap_or(&50);
        balances.put(*id, (balance - 1).max(0));
        Ok(balance > 0)
    }

    async fn save(&self, batch: &mut Batch<'_>, balances: &Self::State) -> Result<(), Failure> {
        BALANCES.save(batch, balances);
        Ok(())
    }
}

async fn take(till: &Requests<Till>, times: usize) -> Result<usize> {
    let mut taken = 0;
    for _ in 0..times {
        taken += usize::from(till.submit("take", 1, new_saga()).await?);
    }
    Ok(taken)
}

#[tokio::test]
async fn neither_a_replica_nor_plain_sql_can_make_a_remembered_row_wrong() -> Result<()> {
    let rig = Rig::new().await?;
    rig.execute("CREATE TABLE balance (id integer PRIMARY KEY, state jsonb NOT NULL)").await?;
    let tills = [rig.bus()?.serve(Till), rig.bus()?.serve(Till)];
    let taken = try_join_all(tills.iter().map(|till| take(till, 40))).await?;
    assert_eq!(taken.iter().sum::<usize>(), 50);

    // For long enough that it trusts its memory again, where the balance is 0.
    assert_eq!(take(&tills[0], 300).await?, 0);
    rig.execute("UPDATE balance SET state = '2'").await?;
    assert_eq!(take(&tills[0], 300).await?, 2);
    rig.execute("DELETE FROM balance").await?;
    assert_eq!(take(&tills[0], 1).await?, 1);
    Ok(())
}
