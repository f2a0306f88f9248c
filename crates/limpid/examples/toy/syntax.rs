//! Reads Toy.
//!
//! ```text
//! program    = { "var" name "=" number ";" | "fn" name "(" names ")" block }
//! block      = "{" { statement } "}"
//! statement  = "let" name "=" expression ";" | name "=" expression ";" | "print" expression ";"
//!            | "return" expression ";" | "if" expression block [ "else" block ] | "while" expression block
//! expression = number | name | name "(" expressions ")" | "(" expression ")" | "-" expression
//!            | expression operator expression
//! ```

/// The binary operators, from the loosest to the tightest.
const OPERATORS: [&[&str]; 3] = [&["==", "!=", "<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];

/// An error is a position and a message.
pub type Result<T> = std::result::Result<T, String>;

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: u32,
    pub column: u32,
}

impl Token<'_> {
    pub fn error(self, message: &str) -> String {
        format!("{}:{}: {message}", self.line, self.column)
    }
}

#[derive(Default)]
pub struct Program<'a> {
    pub globals: Vec<(Token<'a>, i64)>,
    pub functions: Vec<Function<'a>>,
}

pub struct Function<'a> {
    pub name: Token<'a>,
    pub parameters: Vec<Token<'a>>,
    pub body: Block<'a>,
}

pub struct Block<'a> {
    /// Each with its first token.
    pub statements: Vec<(Token<'a>, Statement<'a>)>,
    pub end: Token<'a>,
}

pub enum Statement<'a> {
    Let(Token<'a>, Expression<'a>),
    Assign(Token<'a>, Expression<'a>),
    Print(Expression<'a>),
    Return(Expression<'a>),
    If(Expression<'a>, Block<'a>, Option<Block<'a>>),
    While(Expression<'a>, Block<'a>),
}

pub enum Expression<'a> {
    Number(i64),
    Variable(Token<'a>),
    Call(Token<'a>, Vec<Expression<'a>>),
    Negate(Box<Expression<'a>>),
    Binary(&'a str, Box<[Expression<'a>; 2]>),
}

pub fn parse(source: &str) -> Result<Program<'_>> {
    let (mut parser, mut program) = (Parser { tokens: tokens(source), next: 0 }, Program::default());
    while !parser.accept("") {
        if parser.accept("var") {
            let name = parser.name()?;
            parser.expect("=")?;
            program.globals.push((name, parser.number()?));
            parser.expect(";")?;
        } else {
            parser.expect("fn")?;
            let (name, parameters) = (parser.name()?, parser.list(Parser::name)?);
            program.functions.push(Function { name, parameters, body: parser.block()? });
        }
    }
    Ok(program)
}

/// The last token is empty.
fn tokens(source: &str) -> Vec<Token<'_>> {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut tokens = Vec::new();
    for (line, text) in (1..).zip(source.lines()) {
        let mut rest = text.trim_start();
        while let Some(first) = rest.chars().next().filter(|&first| first != '#') {
            let length = match first {
                _ if is_in_word(first) => rest.find(|next| !is_in_word(next)).unwrap_or(rest.len()),
                '=' | '!' | '<' | '>' if rest[1..].starts_with('=') => 2,
                _ => first.len_utf8(),
            };
            tokens.push(Token { text: &rest[..length], line, column: (text.len() - rest.len() + 1) as u32 });
            rest = rest[length..].trim_start();
        }
    }
    tokens.push(Token { text: "", line: source.lines().count() as u32 + 1, column: 1 });
    tokens
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens[self.next]
    }

    fn take_if(&mut self, is_wanted: impl Fn(&str) -> bool) -> Option<Token<'a>> {
        Some(self.peek()).filter(|token| is_wanted(token.text)).inspect(|_| self.next += 1)
    }

    fn accept(&mut self, text: &str) -> bool {
        self.take_if(|next| next == text).is_some()
    }

    fn expect(&mut self, text: &str) -> Result<Token<'a>> {
        self.take_if(|next| next == text).ok_or_else(|| self.peek().error(&format!("expected '{text}'")))
    }

    fn name(&mut self) -> Result<Token<'a>> {
        self.take_if(|next| next.starts_with(char::is_alphabetic)).ok_or_else(|| self.peek().error("expected a name"))
    }

    fn number(&mut self) -> Result<i64> {
        let token = self.peek();
        token.text.parse().inspect(|_| self.next += 1).map_err(|_| token.error("expected a number"))
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.expect("(")?;
        while !self.accept(")") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn block(&mut self) -> Result<Block<'a>> {
        let mut statements = Vec::new();
        self.expect("{")?;
        while self.peek().text != "}" {
            statements.push((self.peek(), self.statement()?));
        }
        Ok(Block { statements, end: self.expect("}")? })
    }

    fn statement(&mut self) -> Result<Statement<'a>> {
        let first = self.name()?;
        let statement = match first.text {
            "if" => {
                let (condition, then) = (self.expression()?, self.block()?);
                return Ok(Statement::If(condition, then, self.accept("else").then(|| self.block()).transpose()?));
            }
            "while" => return Ok(Statement::While(self.expression()?, self.block()?)),
            "print" => Statement::Print(self.expression()?),
            "return" => Statement::Return(self.expression()?),
            "let" => Statement::Let(self.name()?, self.expect("=").and_then(|_| self.expression())?),
            _ => Statement::Assign(first, self.expect("=").and_then(|_| self.expression())?),
        };
        self.expect(";").map(|_| statement)
    }

    fn expression(&mut self) -> Result<Expression<'a>> {
        self.binary(0)
    }

    fn binary(&mut self, level: usize) -> Result<Expression<'a>> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = self.take_if(|next| operators.contains(&next)) {
            left = Expression::Binary(operator.text, Box::new([left, self.binary(level + 1)?]));
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression<'a>> {
        Ok(if self.accept("-") {
            Expression::Negate(Box::new(self.operand()?))
        } else if self.accept("(") {
            let inner = self.expression()?;
            self.expect(")").map(|_| inner)?
        } else if let Ok(name) = self.name() {
            match self.peek().text {
                "(" => Expression::Call(name, self.list(Self::expression)?),
                _ => Expression::Variable(name),
            }
        } else {
            Expression::Number(self.number()?)
        })
    }
}
