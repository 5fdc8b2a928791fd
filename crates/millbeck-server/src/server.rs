//! A server's life: bind, open the service, serve, and stop.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::http::Uri;
use millbeck_kafka::TlsMaterial;
use millbeck_sql::EngineOptions;
use millbeck_sql::service::{Cluster, Service};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::app::App;
use crate::guard::{Guard, HostCheck, Origins, Users, new_secret};
use crate::ksql::Connect;
use crate::peers::HttpPeers;
use crate::{Config, Error, Stopping, demo, http_client, listen, prometheus, queries_file, routes};

/// How long requests get to finish, once the server has begun to stop.
const GRACE: Duration = Duration::from_secs(5);
/// For statements, inserts and probes, besides one for each open query.
const SPARE_THREADS: usize = 256;

/// A server that has its ports, and is ready to [run](Self::run).
pub struct Server {
    app: Arc<App>,
    guard: Arc<Guard>,
    listeners: Vec<Listener>,
}

struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Server {
    /// Reads the files that the settings name, and takes the ports.
    pub fn bind(config: Config) -> Result<Self, Error> {
        let users = config.users_file.as_deref().map(Users::load).transpose()?;
        let bind = |url| Listener::bind(url, &config);
        let listeners: Vec<_> = config
            .listeners
            .iter()
            .map(bind)
            .collect::<Result<_, _>>()?;
        let mut exposed = listeners
            .iter()
            .filter(|listener| !listener.address.ip().is_loopback());
        let checks_host = match (&users, exposed.clone().next()) {
            (Some(_), _) => HostCheck::None,
            (None, None) => HostCheck::All,
            (None, Some(Listener { address, .. })) => {
                tracing::warn!(%address, "anyone who can reach this address can read and change everything; set millbeck.users.file");
                HostCheck::Browsers
            }
        };
        if let Some(Listener { address, .. }) =
            exposed.find(|listener| users.is_some() && listener.tls.is_none())
        {
            tracing::warn!(%address, "passwords and tokens reach this address unencrypted; use an https listener");
        }
        let named = config
            .listeners
            .iter()
            .chain(&config.advertised)
            .filter_map(Uri::host);
        let origins = Origins {
            allowed: config.allowed_origins.clone(),
            hosts: named
                .map(str::to_owned)
                .chain(config.allowed_hosts.clone())
                .collect(),
            checks_host,
        };
        let open_paths = config.open_paths.clone();
        let (address, connect) = (advertised(&config, &listeners[0]), Connect::new(&config)?);
        Ok(Self {
            app: Arc::new(App::new(config, address, connect)),
            guard: Arc::new(Guard {
                origins,
                users,
                open_paths,
            }),
            listeners,
        })
    }

    /// Where it listens. A port that was given as 0 is the one that the system chose.
    pub fn urls(&self) -> Vec<String> {
        self.listeners.iter().map(Listener::url).collect()
    }

    /// The means to stop it.
    pub fn stopping(&self) -> Stopping {
        self.app.stopping.clone()
    }

    /// Serves until it is [stopped](Self::stopping), and then commits every query.
    ///
    /// `engine` is called once probes are being answered, since opening a log can take a while.
    pub fn run(
        self,
        engine: impl FnOnce() -> Result<EngineOptions, millbeck::BoxError>,
    ) -> Result<(), Error> {
        let Self {
            app,
            guard,
            listeners,
        } = self;
        let limits = app.config.limits;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_name("millbeck-http")
            .max_blocking_threads(limits.push_queries + limits.pull_queries + SPARE_THREADS)
            .enable_all()
            .build()
            .map_err(Error::new)?;
        let (routes, mut serving) = (routes::all(&app, guard), JoinSet::new());
        for listener in listeners {
            tracing::info!(url = listener.url(), "listening");
            let _entered = runtime.enter();
            let socket = tokio::net::TcpListener::from_std(listener.socket).map_err(Error::new)?;
            serving.spawn(listen::accept(
                socket,
                listener.tls,
                routes.clone(),
                app.stopping.clone(),
            ));
        }
        prometheus::install();
        let service = engine()
            .map_err(Error::new)
            .and_then(|options| open(&app, &options));
        let served = service
            .as_ref()
            .map_or(Ok(()), |service| serve(&app, service, &runtime));

        app.stopping.begin();
        if runtime
            .block_on(async { tokio::time::timeout(GRACE, serving.join_all()).await })
            .is_err()
        {
            tracing::warn!("some requests had not finished, and were cut off");
        }
        runtime.shutdown_timeout(GRACE);
        let stopped = service?.stop().map_err(Error::new);
        served.and(stopped).inspect(|()| tracing::info!("stopped"))
    }
}

fn open(app: &App, options: &EngineOptions) -> Result<Service, Error> {
    let cluster = Cluster {
        address: app.address.clone(),
        proposed_secret: new_secret()?,
        peers: Arc::new(HttpPeers::new(http_client::agent(&app.config)?)),
    };
    Service::open(options, Some(cluster)).map_err(Error::new)
}

fn serve(app: &App, service: &Service, runtime: &tokio::runtime::Runtime) -> Result<(), Error> {
    if let Some(path) = &app.config.queries_file {
        queries_file::run(service, path)?;
    }
    let replay = app
        .config
        .is_demo
        .then(|| demo::Replay::prepare(service))
        .transpose()?;
    app.open_for_business(service.clone());
    tracing::info!(service = service.id(), "taking requests");
    let watch = async {
        while !service.is_terminated() {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        tracing::info!("the cluster has been terminated");
        app.stopping.begin();
    };
    std::thread::scope(|scope| {
        if let Some(replay) = replay {
            scope.spawn(|| replay.run(&app.stopping));
        }
        runtime.block_on(app.stopping.unless_begun(watch));
    });
    Ok(())
}

impl Listener {
    fn bind(url: &Uri, config: &Config) -> Result<Self, Error> {
        let tls = (url.scheme_str() == Some("https"))
            .then(|| acceptor(config))
            .transpose()?;
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        let bound = TcpListener::bind((host, url.port_u16().unwrap_or(8088))).and_then(|socket| {
            Ok((
                socket.set_nonblocking(true).and(socket.local_addr())?,
                socket,
            ))
        });
        let (address, socket) =
            bound.map_err(|cause| Error::new(format_args!("cannot listen at {url}: {cause}")))?;
        Ok(Self {
            socket,
            address,
            tls,
        })
    }

    fn url(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}", self.address)
    }
}

fn acceptor(config: &Config) -> Result<TlsAcceptor, Error> {
    let material = TlsMaterial::from_properties(&config.stores).map_err(Error::new)?;
    let (chain, key) = material.identity.ok_or_else(|| {
        Error::new("an https listener needs a certificate and its key, in ssl.keystore.location")
    })?;
    let mut tls = rustls::ServerConfig::builder_with_provider(http_client::cryptography())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|cause| Error::new(format_args!("the key store cannot serve TLS: {cause}")))?;
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(tls).into())
}

/// The URL that other servers are to use.
fn advertised(config: &Config, first: &Listener) -> String {
    let (url, port) = match &config.advertised {
        Some(url) => (url, url.port_u16().unwrap_or(first.address.port())),
        None => (&config.listeners[0], first.address.port()),
    };
    let machine = || {
        std::fs::read_to_string("/proc/sys/kernel/hostname").or_else(|_| std::env::var("HOSTNAME"))
    };
    let host = match url.host().unwrap_or_default() {
        "0.0.0.0" | "[::]" => machine().unwrap_or_else(|_| "localhost".to_owned()),
        host => host.to_owned(),
    };
    format!(
        "{}://{}:{port}",
        url.scheme_str().unwrap_or("http"),
        host.trim()
    )
}
