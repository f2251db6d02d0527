/// Gives a type whose field `driver` is an `Arc<Remote<$server>>` the methods of a store on sqlx.
#[macro_export]
macro_rules! impl_server_store {
    ($store:ident, $server:ty, $database:ty) => {
        /// The transaction that the store's method `transaction` gives an action. It dereferences to sqlx's connection.
        ///
        /// Let it go before the action returns, and neither commit nor roll back.
        pub struct ActionTransaction($crate::runtime::store::transaction::Lent<$crate::server::Open<$server>>);

        const _: () = {
            use ::std::fmt;
            use ::std::ops::{Deref, DerefMut};
            use ::std::sync::Arc;

            use ::sqlx::{Pool, Transaction};
            use $crate::runtime::__private::guest;
            use $crate::runtime::store::StoreError;
            use $crate::runtime::{ActionError, Create, Error, Fire, Machine, Outcome, Post, Sent, Step};
            use $crate::server::{Remote, Server};
            use $crate::{DEFAULT_PREFIX, Tables};

            fn tables(prefix: &str) -> Result<Tables, StoreError> {
                Tables::new(prefix, <$server>::QUOTE)
            }

            impl $store {
                /// Connects with up to 10 connections, creates the tables `machine_*` if they are missing, and takes the
                /// steps of the [upgrade](Self::upgrade_sql) that it has the rights for.
                ///
                /// # Errors
                ///
                /// A bad URL, a server that is down or refuses the login, and tables of a newer format each give their
                /// own error, which never holds the password.
                pub async fn connect(url: &str) -> Result<Self, StoreError> {
                    Self::connect_prefixed(url, DEFAULT_PREFIX).await
                }

                /// As [`connect`](Self::connect), with table names that start with `prefix`, such as `"flow_"`,
                /// `"billing.flow_"` or `"flows."`. Each part has up to 40 of `a-z`, `0-9` and `_`.
                pub async fn connect_prefixed(url: &str, prefix: &str) -> Result<Self, StoreError> {
                    Ok(Self { driver: Arc::new(Remote::connect(url, tables(prefix)?).await?) })
                }

                /// As [`connect_prefixed`](Self::connect_prefixed), but missing tables are an error and nothing is
                /// created or upgraded. The default prefix is `machine_`.
                pub async fn connect_existing(url: &str, prefix: &str) -> Result<Self, StoreError> {
                    Ok(Self { driver: Arc::new(Remote::connect(url, tables(prefix)?.existing()).await?) })
                }

                /// Shares your own pool, and creates the tables `machine_*` if they are missing.
                ///
                /// Each connection goes back to the pool with the settings that it had. So that your own work cannot
                /// stall it, the store opens up to three more connections like the pool's, while it needs them.
                pub async fn from_pool(pool: Pool<$database>) -> Result<Self, StoreError> {
                    Self::from_pool_prefixed(pool, DEFAULT_PREFIX).await
                }

                /// As [`from_pool`](Self::from_pool), with the `prefix` of [`connect_prefixed`](Self::connect_prefixed).
                pub async fn from_pool_prefixed(pool: Pool<$database>, prefix: &str) -> Result<Self, StoreError> {
                    Ok(Self { driver: Arc::new(Remote::from_pool(pool, tables(prefix)?).await?) })
                }

                /// The SQL that creates the tables, for a migration tool or a DBA. The default prefix is `machine_`.
                ///
                /// Once it has run, the store needs only the rights to select, insert, update and delete.
                pub fn schema(prefix: &str) -> Result<String, StoreError> {
                    Ok(<$server>::schema(&tables(prefix)?))
                }

                /// The SQL of every step of the upgrade, for a DBA. It can be run again, and while engines run.
                ///
                /// The store works without these steps, and earlier releases work with them.
                pub fn upgrade_sql(prefix: &str) -> Result<String, StoreError> {
                    Ok($crate::upgrade::sql::<$server>(&tables(prefix)?))
                }

                /// The names of the steps of [`upgrade_sql`](Self::upgrade_sql) that are yet to be taken.
                pub async fn pending_upgrades(&self) -> Result<Vec<&'static str>, StoreError> {
                    $crate::upgrade::pending(&*self.driver).await
                }

                /// The transaction of an action that is declared `transactional: true`, as in
                /// `let mut tx = store.transaction(step).await?` and then `query.execute(&mut *tx)`.
                ///
                /// If the action returns `Ok`, the engine commits the step in the same transaction. Otherwise it rolls
                /// back. So your rows change exactly once. Its level of isolation is `READ COMMITTED`.
                ///
                /// # Errors
                ///
                /// If the action is not transactional or asks twice, this is not its engine's store, or the server fails.
                pub async fn transaction<M: Machine>(
                    &self,
                    step: &mut Step<M>,
                ) -> Result<ActionTransaction, ActionError> {
                    Ok(ActionTransaction(self.driver.begin(step.ticket().await?).await?))
                }

                /// Makes a call to `create` or `adopt` inside your own transaction on this store's database, as in
                /// `store.create_in(&mut transaction, orders.create(id, ctx).fire(event))`.
                ///
                /// Nothing runs until you commit. An engine then finds the instance, within its poll interval, and takes
                /// its first steps. An event that does not fit is journalled as dropped.
                ///
                /// # Errors
                ///
                /// After [`Error::Store`], roll back. Any other error leaves the transaction as it was.
                pub async fn create_in<M: Machine>(
                    &self,
                    transaction: &mut Transaction<'_, $database>,
                    call: Create<'_, M>,
                ) -> Result<Sent, Error<M::State>> {
                    guest::create(self.driver.visit(transaction), call).await
                }

                /// Makes a call to `fire` inside your own transaction, and decides it at once, as in
                /// `store.fire_in(&mut transaction, orders.fire(id, event))`. The step stands or falls with your rows.
                ///
                /// Inline actions run here. Any other is left to an engine, once you have committed. The instance is
                /// locked until your transaction ends, so await no engine meanwhile.
                ///
                /// # Errors
                ///
                /// Those of `fire`, and [`Error::Conflict`] at once if the instance is busy. After [`Error::Store`], roll back.
                pub async fn fire_in<M: Machine>(
                    &self,
                    transaction: &mut Transaction<'_, $database>,
                    call: Fire<'_, M>,
                ) -> Result<Outcome<M::State>, Error<M::State>> {
                    guest::fire(self.driver.visit(transaction), call).await
                }

                /// Makes a call to `send` or `send_by` inside your own transaction on this store's database, as in
                /// `store.send_in(&mut transaction, orders.send(id, event))`. The mail arrives when you commit.
                ///
                /// # Errors
                ///
                /// After [`Error::Store`], roll back. Any other error leaves the transaction as it was.
                pub async fn send_in<M: Machine>(
                    &self,
                    transaction: &mut Transaction<'_, $database>,
                    call: Post<'_, M>,
                ) -> Result<Sent, Error<M::State>> {
                    guest::send(self.driver.visit(transaction), call).await
                }
            }

            impl Deref for ActionTransaction {
                type Target = <$database as ::sqlx::Database>::Connection;

                fn deref(&self) -> &Self::Target {
                    self.0.connection()
                }
            }

            impl DerefMut for ActionTransaction {
                fn deref_mut(&mut self) -> &mut Self::Target {
                    self.0.connection_mut()
                }
            }

            impl fmt::Debug for ActionTransaction {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    f.debug_struct("ActionTransaction").finish_non_exhaustive()
                }
            }

            impl fmt::Debug for $store {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    f.debug_tuple(stringify!($store)).field(&self.driver.server.tables).finish()
                }
            }
        };

        $crate::impl_store!($store);
    };
}
