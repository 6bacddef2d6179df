//! The app, which does not know where it runs.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use eframe::egui::{self, Color32, ProgressBar};
use microtick::channel::{self, Receiver, Sender};
use microtick::time::sleep;
use microtick::{JoinHandle, request_render, spawn, spawn_named};

const PRINTERS: usize = 2;
const PAGES: u8 = 20;
const TIME_FOR_A_PAGE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
enum Status {
    Waiting,
    Printing { page: u8 },
    Done,
    Cancelled,
}

struct Job {
    status: Rc<Cell<Status>>,
    task: JoinHandle<()>,
}

/// A printer in use. Dropping it, as an abort does, frees it for the next job.
struct Printer(Sender<()>);

impl Drop for Printer {
    fn drop(&mut self) {
        _ = self.0.try_send(());
    }
}

/// A job asks for a printer by sending the means to hand it one.
type Request = channel::OneshotSender<Printer>;

async fn hand_out_printers(mut requests: Receiver<Request>) {
    let (freed, mut free) = channel::bounded(PRINTERS);
    // Each goes straight among the free ones.
    (0..PRINTERS).for_each(|_| drop(Printer(freed.clone())));
    while let Some(request) = requests.recv().await {
        free.recv().await;
        _ = request.send(Printer(freed.clone()));
    }
}

async fn print(requests: Sender<Request>, status: Rc<Cell<Status>>) {
    let (request, printer) = channel::oneshot();
    _ = requests.send(request).await;
    let _printer = printer.await;
    for page in 1..=PAGES {
        status.set(Status::Printing { page });
        request_render();
        sleep(TIME_FOR_A_PAGE).await;
    }
    status.set(Status::Done);
    request_render();
}

pub(crate) struct Printers {
    requests: Sender<Request>,
    jobs: Vec<Job>,
}

impl Printers {
    pub(crate) fn new() -> Self {
        let (requests, queue) = channel::unbounded();
        spawn(hand_out_printers(queue));
        let jobs = Vec::new();
        Self { requests, jobs }
    }

    fn add_job(&mut self) {
        let status = Rc::new(Cell::new(Status::Waiting));
        let name = format!("job {}", self.jobs.len() + 1);
        let task = spawn_named(name, print(self.requests.clone(), Rc::clone(&status)));
        self.jobs.push(Job { status, task });
    }
}

impl eframe::App for Printers {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        let panel = egui::Frame::central_panel(ui.style()).inner_margin(12);
        egui::CentralPanel::default().frame(panel).show(ui, |ui| {
            ui.horizontal(|ui| {
                if ui.button("Print").clicked() {
                    self.add_job();
                }
                ui.label(format!("{PRINTERS} printers take the jobs in order."));
            });
            egui::ScrollArea::vertical().show(ui, |ui| {
                for job in &self.jobs {
                    ui.horizontal(|ui| show(ui, job));
                }
            });
        });
    }
}

fn show(ui: &mut egui::Ui, job: &Job) {
    let cancel = egui::Button::new("Cancel");
    if ui.add_enabled(!job.task.is_finished(), cancel).clicked() {
        job.task.abort();
        job.status.set(Status::Cancelled);
    }
    ui.add(match job.status.get() {
        Status::Waiting => ProgressBar::new(0.0).text("Waiting"),
        Status::Printing { page } => ProgressBar::new(f32::from(page) / f32::from(PAGES))
            .text(format!("Page {page} of {PAGES}")),
        Status::Done => ProgressBar::new(1.0)
            .text("Done")
            .fill(Color32::LIGHT_GREEN),
        Status::Cancelled => ProgressBar::new(0.0)
            .text("Cancelled")
            .fill(Color32::LIGHT_GRAY),
    });
}
