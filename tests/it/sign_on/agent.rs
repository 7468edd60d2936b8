//! A browser's part in a sign-in, step by step and with no browser: it keeps cookies and follows redirects.

use std::collections::BTreeMap;

use reqwest::{Client, Method, RequestBuilder, Response, Url, header};
use serde_json::Value;

use super::site::Site;

pub(super) struct Agent {
    pub(super) client: Client,
    pub(super) home: Url,
    /// By host and name.
    pub(super) cookies: BTreeMap<(String, String), String>,
    /// Every `Set-Cookie` of Tickline's, whole.
    pub(super) set_cookies: Vec<String>,
}

impl Agent {
    pub(super) fn new(site: &Site) -> Self {
        Self { client: site.client(), home: site.home.clone(), cookies: BTreeMap::new(), set_cookies: Vec::new() }
    }

    /// A whole sign-in, whatever its outcome.
    pub(super) async fn signed_in(site: &Site, name: &str) -> Self {
        let mut agent = Self::new(site);
        let back = agent.up_to_the_callback(name, "").await;
        agent.visit(back).await;
        agent
    }

    /// Signs in at the provider, and returns the address at Tickline to which that leads.
    pub(super) async fn up_to_the_callback(&mut self, name: &str, query: &str) -> Url {
        let start = self.home.join(&format!("auth/login?{query}")).unwrap();
        let provider = self.visit(start).await;
        let form = self.visit(provider).await;
        let resume = self.visit(form.join(&format!("?login={name}")).unwrap()).await;
        self.visit(resume).await
    }

    /// Does what a person does with the address that `tickline login` prints.
    pub(super) async fn confirm(&mut self, address: &str, name: &str) {
        let address = Url::parse(address).unwrap();
        let mut answer = self.send(self.request(Method::GET, address.clone())).await;
        while answer.status().is_success() {
            let page = answer.text().await.unwrap();
            let attribute = |tag: &str, name: &str| Some(tag.split_once(name)?.1.split('"').nth(1)?.to_owned());
            let fields = page.split("<input").skip(1);
            let fields =
                fields.filter_map(|tag| Some(format!("{}={}", attribute(tag, "name=")?, attribute(tag, "value=")?)));
            let form = self.request(Method::POST, address.join("/device").unwrap());
            let form = form.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
            let body = fields.collect::<Vec<_>>().join("&");
            assert!(body.contains("user_code"), "{page}");
            answer = self.send(form.body(body)).await;
        }
        let resume = self.visit(location(&answer).join(&format!("?login={name}")).unwrap()).await;
        self.send(self.request(Method::GET, resume)).await;
    }

    /// Returns where `url` redirects to.
    pub(super) async fn visit(&mut self, url: Url) -> Url {
        location(&self.send(self.request(Method::GET, url)).await)
    }

    /// A call as the console makes it, such as `GET api/v1/me`. Returns the status and the JSON.
    pub(super) async fn call(&mut self, call: &str, body: Value) -> (u16, Value) {
        let (method, path) = call.split_once(' ').unwrap();
        let request = self.request(method.parse().unwrap(), self.home.join(path).unwrap());
        let request = if body.is_null() { request } else { request.json(&body) };
        let answer = self.send(request.header("tickline-console", "1")).await;
        (answer.status().as_u16(), answer.json().await.unwrap_or_default())
    }

    pub(super) async fn get(&mut self, path: &str) -> (u16, Value) {
        self.call(&format!("GET {path}"), Value::Null).await
    }

    /// Who Tickline takes it for, or else what the console would say went wrong.
    pub(super) async fn outcome(&mut self) -> Result<String, String> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        match self.get("api/v1/me").await {
            (200, me) => Ok(text(&me["name"])),
            (401, _) => Err(text(&self.get("auth/status").await.1["refusal"])),
            other => panic!("{other:?}"),
        }
    }

    pub(super) fn request(&self, method: Method, url: Url) -> RequestBuilder {
        let own = self.cookies.iter().filter(|((host, _), _)| Some(host.as_str()) == url.host_str());
        let own: Vec<String> = own.map(|((_, name), value)| format!("{name}={value}")).collect();
        self.client.request(method, url).header(header::COOKIE, own.join("; "))
    }

    async fn send(&mut self, request: RequestBuilder) -> Response {
        let answer = request.send().await.unwrap();
        let host = answer.url().host_str().unwrap();
        for cookie in answer.headers().get_all(header::SET_COOKIE).iter().map(|cookie| cookie.to_str().unwrap()) {
            let (name, value) = cookie.split(';').next().unwrap().split_once('=').unwrap();
            let key = (host.to_owned(), name.to_owned());
            if cookie.contains("Max-Age=0") || value.is_empty() {
                self.cookies.remove(&key);
            } else {
                self.cookies.insert(key, value.to_owned());
            }
            if Some(host) == self.home.host_str() {
                self.set_cookies.push(cookie.to_owned());
            }
        }
        answer
    }
}

fn location(answer: &Response) -> Url {
    let target = answer.headers().get(header::LOCATION).unwrap_or_else(|| panic!("no redirect: {answer:?}"));
    answer.url().join(target.to_str().unwrap()).unwrap()
}
