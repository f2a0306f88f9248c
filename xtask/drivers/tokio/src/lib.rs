//! Tasks, channels, timers, sockets, files and panics on tokio's two schedulers.

#![cfg(test)]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::{Barrier, Mutex, Semaphore, broadcast, mpsc, oneshot, watch};
use tokio::task::{JoinSet, spawn_blocking, yield_now};
use tokio::time::{Instant, sleep, timeout};

struct CountsDrops(Arc<AtomicUsize>);

impl Drop for CountsDrops {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_pipeline_of_bounded_channels_keeps_its_order() {
    let (first, mut last) = mpsc::channel::<u64>(2);
    for stage in 1..=20 {
        let (sender, receiver) = mpsc::channel(2);
        let mut input = std::mem::replace(&mut last, receiver);
        tokio::spawn(async move {
            while let Some(value) = input.recv().await {
                sender.send(value + stage).await.unwrap();
            }
        });
    }
    tokio::spawn(async move {
        for value in 0..1000 {
            first.send(value).await.unwrap();
        }
    });
    for value in 0..1000 {
        assert_eq!(last.recv().await, Some(value + 210));
    }
    assert_eq!(last.recv().await, None);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn locks_exclude_across_suspensions() {
    let shared = Arc::new((Mutex::new(0.0), Semaphore::new(3), Barrier::new(50)));
    let mut tasks = JoinSet::new();
    for index in 0..50 {
        let shared = shared.clone();
        tasks.spawn(async move {
            shared.2.wait().await;
            let _permit = shared.1.acquire().await.unwrap();
            let mut total = shared.0.lock().await;
            let before = *total;
            yield_now().await;
            *total = before + f64::from(index) / 2.0;
        });
    }
    tasks.join_all().await;
    assert_eq!(*shared.0.lock().await, 612.5);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn lines_go_through_a_pair_of_sockets() {
    let (near, far) = UnixStream::pair().unwrap();
    tokio::spawn(async move {
        let (reader, mut writer) = far.into_split();
        let mut lines = BufReader::new(reader).lines();
        while let Some(line) = lines.next_line().await.unwrap() {
            writer.write_all(format!("{}\n", line.to_uppercase()).as_bytes()).await.unwrap();
        }
    });
    let text: String = (0..5000).map(|number| format!("line {number:x}\n")).collect();
    let ((mut reader, mut writer), mut echoed) = (near.into_split(), String::new());
    let send = async {
        writer.write_all(text.as_bytes()).await?;
        writer.shutdown().await
    };
    tokio::try_join!(send, reader.read_to_string(&mut echoed)).unwrap();
    assert_eq!(echoed, text.to_uppercase());
}

#[tokio::test]
async fn panics_and_cancellation_drop_what_a_task_holds() {
    let drops = Arc::new(AtomicUsize::new(0));
    let [first, second] = [(); 2].map(|()| CountsDrops(drops.clone()));
    let panicking = tokio::spawn(async move {
        let _held = first;
        yield_now().await;
        std::panic::panic_any(17_u8);
    });
    let waiting = tokio::spawn(async move {
        let _held = second;
        std::future::pending::<()>().await;
    });
    assert_eq!(panicking.await.unwrap_err().into_panic().downcast_ref(), Some(&17_u8));
    waiting.abort();
    assert!(waiting.await.unwrap_err().is_cancelled());
    assert_eq!(drops.load(Ordering::SeqCst), 2);
}

#[tokio::test]
async fn timers_fire_and_select_takes_what_is_ready() {
    let (start, (sender, receiver)) = (Instant::now(), oneshot::channel());
    assert!(timeout(Duration::from_millis(5), std::future::pending::<()>()).await.is_err());
    tokio::spawn(async move {
        sleep(Duration::from_millis(5)).await;
        sender.send(u128::MAX / 3).unwrap();
    });
    tokio::select! {
        () = sleep(Duration::from_secs(600)) => panic!("the wrong branch"),
        value = receiver => assert_eq!(value, Ok(u128::MAX / 3)),
    }
    assert!(start.elapsed() >= Duration::from_millis(10));
}

#[tokio::test]
async fn slow_receivers_lag_or_see_only_the_last_value() {
    let ((sender, mut receiver), (publisher, mut watcher)) = (broadcast::channel(4), watch::channel(0));
    for value in 0..10 {
        sender.send(value).unwrap();
        publisher.send(value).unwrap();
    }
    assert_eq!(receiver.recv().await, Err(broadcast::error::RecvError::Lagged(6)));
    assert_eq!(receiver.recv().await, Ok(6));
    assert_eq!(*watcher.borrow_and_update(), 9);
}

#[tokio::test]
async fn blocking_work_and_files_run_on_other_threads() {
    tokio::task_local!(static NAME: &'static str);
    let own = std::thread::current().id();
    assert_ne!(spawn_blocking(|| std::thread::current().id()).await.unwrap(), own);
    let manifest = NAME.scope("Cargo.toml", async { tokio::fs::read_to_string(NAME.get()).await });
    assert!(manifest.await.unwrap().contains("tokio-driver"));
}
